"""Writes the files of a commit into a folder, as the user's own checkout would hold them."""

import os
import shutil
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from urllib.parse import urljoin

from gate.changes.git import SUBMODULE_MODE, GitError, Repo, TreeEntry

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_WHOLE_INDEX = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", "index.sparse=false")
_NO_LFS = ("-c", "filter.lfs.process=", "-c", "filter.lfs.smudge=", "-c", "filter.lfs.required=false")


def export(repo: Repo, commit: str, folder: Path) -> list[str]:
    """Gives a sentence for each part that could not be had. `git archive` would leave out export-ignore files."""
    tree = repo.tree(commit)
    for path in _outside_sparse_checkout(repo):
        tree.pop(path, None)
    files = {path: entry for path, entry in tree.items() if entry.mode != SUBMODULE_MODE}
    _fetch_missing_blobs(repo, commit, {entry.id for entry in files.values()})
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="gate-index-") as scratch:
        index = {"GIT_INDEX_FILE": f"{scratch}/index"}
        repo.run(*_WHOLE_INDEX, "read-tree", commit, env=index)
        checkout = ("checkout-index", "--force", f"--prefix={folder}/", "-z", "--stdin")
        repo.run(*_WHOLE_INDEX, *_NO_LFS, *checkout, env=index, stdin=b"\0".join(map(os.fsencode, tree)))
        lfs = repo.paths(f"--work-tree={folder}", "ls-files", "-z", ":(attr:filter=lfs)", env=index)
    missing = _fill_in_lfs_files(repo, commit, folder, [path for path in lfs if path in files])
    for path in sorted(tree.keys() - files.keys()):
        missing += _export_submodule(repo, path, tree[path], folder)
    return missing


def _outside_sparse_checkout(repo: Repo) -> list[str]:
    if repo.ask("config", "--bool", "core.sparseCheckout") != "true":
        return []
    return [row[2:] for row in repo.paths("ls-files", "-z", "-t") if row.startswith("S ")]


def _fetch_missing_blobs(repo: Repo, commit: str, wanted: Collection[str]) -> None:
    """A partial clone would otherwise make one request for each file."""
    if not repo.ask("config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"):
        return
    objects = repo.run("rev-list", "--objects", "--missing=print", "--no-object-names", f"{commit}^{{tree}}").decode()
    if missing := [row[1:] for row in objects.split() if row.startswith("?") and row[1:] in wanted]:
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
        fetch = ("-c", "fetch.negotiationAlgorithm=noop", "fetch", *options, "--filter=blob:none", "--stdin", "origin")
        repo.run(*fetch, stdin="\n".join(missing).encode())


def _is_pointer(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(len(_LFS_POINTER)) == _LFS_POINTER


def _fill_in_lfs_files(repo: Repo, commit: str, folder: Path, paths: Collection[str]) -> list[str]:
    """Replace pointer files by their content, but only where the checkout has content too."""
    pointers = [path for path in paths if (folder / path).is_file() and _is_pointer(folder / path)]
    kept = {path: not _is_pointer(repo.root / path) for path in pointers if (repo.root / path).is_file()}
    # A file that the change removed has no twin to go by. It is wanted unless the checkout holds pointers alone.
    wanted = [path for path in pointers if kept.get(path, any(kept.values()) or not kept)]
    changed = set(repo.modified(commit)) if wanted else set()
    missing = []
    for path in wanted:
        if path in kept and path not in changed:
            shutil.copyfile(repo.root / path, folder / path)
            continue
        try:
            pointer = (folder / path).read_bytes()
            content = repo.run("lfs", "smudge", "--", path, env={"GIT_LFS_SKIP_SMUDGE": "0"}, stdin=pointer)
            (folder / path).write_bytes(content)
        except GitError as error:
            if path in kept:
                raise GitError(f"main's version of {path} cannot be fetched from Git LFS ({error})") from error
            missing.append(f"the Git LFS file {path} ({error})")
    return missing


def _export_submodule(repo: Repo, path: str, entry: TreeEntry, folder: Path) -> list[str]:
    """A submodule that the checkout left empty stays empty. One that the change removed is fetched."""
    if submodule := repo.submodule(path):
        if not submodule.commit(entry.id):
            submodule.fetch(entry.id, depth="--depth=1")
        return export(submodule, entry.id, folder / path)
    if (repo.ask("--literal-pathspecs", "ls-files", "--stage", "--", path) or "").startswith(SUBMODULE_MODE):
        return []
    try:
        with tempfile.TemporaryDirectory(prefix="gate-submodule-") as scratch:
            clone = Repo(Path(scratch), repo.env)
            clone.run("init", "--quiet")
            clone.run("fetch", "--quiet", "--depth=1", "--", _submodule_urls(repo, folder).get(path, ""), entry.id)
            return export(clone, entry.id, folder / path)
    except GitError as error:
        return [f"the submodule {path} ({error})"]


def _submodule_urls(repo: Repo, folder: Path) -> Mapping[str, str]:
    """The address of each submodule in the .gitmodules of `folder`, by its path."""
    rows = repo.paths("config", "--file", str(folder / ".gitmodules"), "--list", "-z")
    settings = dict(row.partition("\n")[::2] for row in rows)
    origin = (repo.ask("remote", "get-url", "origin") or str(repo.root)).rstrip("/")
    urls = {path: settings.get(key[:-4] + "url", "") for key, path in settings.items() if key.endswith(".path")}
    return {path: urljoin(f"{origin}/", url) if url.startswith(".") else url for path, url in urls.items()}
