"""Decides whether the two sides can use the same Node packages, and copies them or says how to install the old ones."""

import json
import os
import posixpath
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gate.changes.agent_files import AgentFiles, with_parents
from gate.changes.packages.rebuild import Rebuild, Step, Tree, without_comments
from gate.changes.selection import from_root

MODULES = "node_modules"
_PLUG_AND_PLAY = ".pnp.cjs"  # Yarn can install into this file in place of node_modules
_INSTALL = {
    "pnpm-lock.yaml": ("pnpm", "install", "--frozen-lockfile"),
    "yarn.lock": ("yarn", "install", "--frozen-lockfile"),
    "npm-shrinkwrap.json": ("npm", "ci", "--no-audit", "--no-fund"),
    "package-lock.json": ("npm", "ci", "--no-audit", "--no-fund"),
    "bun.lock": ("bun", "install", "--frozen-lockfile"),
}
_WITHOUT_LOCK = ("npm", "install", "--no-audit", "--no-fund")
_LISTS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies", "overrides", "resolutions")


def node_rebuilds(base: Tree, draft: Tree, agent: AgentFiles) -> list[Rebuild]:
    """One for each of the agent's projects that is installed in the working tree, and whose packages differ."""
    assert draft.root
    folders = agent.folders | {posixpath.dirname(path) or "." for path in draft.changed if agent.has_manifest(path)}
    found = []
    for folder in sorted(folders):
        is_installed = any((draft.root / folder / name).exists() for name in (MODULES, _PLUG_AND_PLAY))
        if is_installed and base.read(folder, "package.json") is not None and _installed_from(base, folder) == folder:
            lock = next((name for name in _INSTALL if base.read(folder, name) is not None), "")
            if because := next(_differences(base, draft, folder), None):
                found.append(Rebuild(because, [Step(folder, _INSTALL.get(lock, _WITHOUT_LOCK))]))
    return found


def shared_folders(base: Tree, draft: Tree, agent: AgentFiles, rebuilds: Sequence[Rebuild]) -> list[str]:
    """The folders whose node_modules main can take from the draft: the agent's, and all in the same workspace."""
    assert draft.root
    rebuilt = {step.folder for rebuild in rebuilds for step in rebuild.steps or ()}
    projects = (file.parent.relative_to(base.copy).as_posix() for file in base.copy.rglob("package.json"))
    installers = {folder: _installed_from(base, folder) for folder in (*agent.folders, *projects)}
    return sorted(
        folder
        for folder, installer in installers.items()
        if installer in agent.folders and installer not in rebuilt and (draft.root / folder / MODULES).is_dir()
    )


def bumps_not_installed(base: Tree, draft: Tree, folder: str) -> list[str]:
    """The packages that the change asks for in another version, and that both sides have in the same one."""
    assert draft.root
    old, new = (dict(_json(tree.read(folder, "package.json")).get("dependencies") or {}) for tree in (base, draft))

    def version(root: Path, name: str) -> object:
        return _json(Tree(root).read(folder, f"{MODULES}/{name}/package.json")).get("version")

    bumped = (name for name in old if new.get(name, old[name]) != old[name])
    return [name for name in bumped if (version(draft.root, name) or "none") == version(base.copy, name)]


def _installed_from(base: Tree, folder: str) -> str:
    """The root of the workspace that installs this project, or else its own folder."""
    if any(base.read(folder, name) is not None for name in _INSTALL):
        return folder
    return next((parent for parent in with_parents(folder) if _is_workspace(base, parent)), folder)


def _is_workspace(base: Tree, folder: str) -> bool:
    return "workspaces" in _json(base.read(folder, "package.json")) or bool(base.read(folder, "pnpm-workspace.yaml"))


def _differences(base: Tree, draft: Tree, folder: str) -> Iterator[str]:
    assert draft.root
    names = [*_INSTALL, "package.json"]
    if _is_workspace(base, folder):
        manifests = (posixpath.relpath(path, folder) for path in draft.changed if path.endswith("/package.json"))
        names += sorted(name for name in manifests if not name.startswith(".."))
    for name in names:
        path = from_root(folder, name)
        if path in draft.changed and _packages(name, base.read(folder, name)) != _packages(
            name, draft.read(folder, name)
        ):
            yield path
    # A `file:` dependency may be installed as a copy of the draft's code, and a patch changes what is installed.
    manifest = _json(base.read(folder, "package.json"))
    places = [f"{from_root(folder, name)}/" for name in ("patches", ".yarn/patches")]
    for name, wanted in (pair for key in _LISTS[:3] for pair in dict(manifest.get(key) or {}).items()):
        if str(wanted).startswith("file:"):
            place = from_root(folder, wanted.removeprefix("file:"))
            places += [f"{place}/"] * ((draft.root / folder / MODULES / name).resolve() != draft.root / place)
    yield from (path for path in sorted(draft.changed) if f"{path}/".startswith(tuple(places)))
    if not (draft.root / folder / MODULES).exists() and not (base.copy / folder / _PLUG_AND_PLAY).exists():
        yield from_root(folder, _PLUG_AND_PLAY)


def _packages(name: str, text: str | None) -> object:
    """What a manifest or a lock file installs, without the project's own name, version and settings."""
    if not name.endswith(".json"):
        return without_comments(text or "")
    data = _json(text)
    if name.endswith("package.json"):
        lists = {key: dict(data.get(key) or {}) for key in _LISTS}
        return {key: value for key, value in lists.items() if value}
    if "packages" not in data:
        return data.get("dependencies")
    installed = ((path, entry) for path, entry in data["packages"].items() if f"{MODULES}/" in path)
    return {path: (entry.get("version"), entry.get("integrity") or entry.get("resolved")) for path, entry in installed}


def _json(text: str | None) -> dict[str, Any]:
    try:
        data = json.loads(text or "{}")
    except ValueError:
        return {"dependencies": {"": text}}  # a broken file differs from any other
    return data if isinstance(data, dict) else {}


def copy_node_modules(root: Path, copy: Path, folder: str) -> None:
    """Copy a folder's packages, and those of the workspace packages that they link to.

    A link to the working tree's folder would not do. Node follows links, so it would find the draft's workspace
    packages, and a script that installs or generates something would write into the user's files.
    """
    source, target = root / folder / MODULES, copy / folder / MODULES
    if not source.is_dir() or target.exists() or not target.parent.is_dir():
        return
    shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns(".cache"))
    for link in filter(Path.is_symlink, (*target.glob("*"), *target.glob("@*/*"))):
        real = (source / link.relative_to(target)).resolve()
        inside = real.relative_to(root) if real.is_relative_to(root) else None
        link.unlink()
        link.symlink_to(os.path.relpath(copy / inside, link.parent) if inside else real)
        if inside and MODULES not in inside.parts:
            copy_node_modules(root, copy, inside.as_posix())
