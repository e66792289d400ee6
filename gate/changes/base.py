"""Finds the base commit, fetching it where the clone lacks it."""

from gate.changes.git import GitError, Repo
from gate.core.errors import CannotTell, refuse

_DEEPEN = ("--deepen=50", "--deepen=1000", "--unshallow")


def merge_base(repo: Repo, reference: str) -> str:
    """Where HEAD left `reference`. Raises CannotTell where that commit cannot be had."""
    if not reference or reference.startswith("-"):
        raise refuse(f'"{reference}" is not a branch, tag or commit', "correct --base")
    name = reference.removeprefix("origin/")
    shallow = repo.ask("rev-parse", "--is-shallow-repository") == "true"
    try:
        tip = repo.commit(reference) or repo.commit(f"origin/{reference}")
        if tip is None and shallow and ("~" in reference or "^" in reference):
            repo.run("fetch", "--quiet", "--no-tags", _DEEPEN[0], "origin")
            tip = repo.commit(reference)
        if tip is None:
            # A depth would make a full clone shallow.
            repo.run("fetch", "--quiet", "--no-tags", *(["--depth=50"] if shallow else []), "origin", name)
            tip = repo.commit("FETCH_HEAD")
        base = repo.ask("merge-base", str(tip), "HEAD")
        for deeper in _DEEPEN if shallow else ():
            if base:
                break
            head = repo.commit("HEAD") or "HEAD"
            if repo.ask("fetch", "--quiet", "--no-tags", deeper, "origin", str(tip), head) is None:
                repo.run("fetch", "--quiet", "--no-tags", deeper, "origin")
            base = repo.ask("merge-base", str(tip), "HEAD")
    except GitError as error:
        raise _out_of_reach(reference, str(error)) from error
    if not base:
        raise _out_of_reach(reference, "it shares no history with HEAD")
    return base


def _out_of_reach(reference: str, cause: str) -> CannotTell:
    return CannotTell(
        f'the base commit "{reference}" cannot be fetched ({cause}); check the name, fetch it with'
        " `git fetch`, or check out with `fetch-depth: 0`"
    )
