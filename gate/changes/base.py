"""Finds the base commit, fetching it where the clone lacks it."""

import re

from gate.changes.git import GitError, Repo
from gate.core.errors import CannotTell, refuse

_DEEPEN = ("--deepen=50", "--deepen=1000", "--unshallow")


def merge_base(repo: Repo, reference: str) -> str:
    """Where HEAD left `reference`. Raises CannotTell where that commit cannot be had."""
    if not reference or reference.startswith("-") or ":" in reference:
        raise refuse(f'"{reference}" is not a branch, tag or commit', "correct --base")
    try:
        tip = repo.commit(reference) or repo.commit(f"origin/{reference}")
        if tip is None and repo.is_shallow and ("~" in reference or "^" in reference):
            repo.fetch(depth=_DEEPEN[0])
            tip = repo.commit(reference)
        return _common_ancestor(repo, tip or _fetched_tip(repo, reference.removeprefix("origin/")))
    except GitError as error:
        raise _out_of_reach(reference, str(error)) from error


def branch_point(repo: Repo, branch: str) -> str:
    """Where HEAD left origin's branch. If origin cannot be reached, the clone's last copy of it is used."""
    try:
        try:
            tip = _fetched_tip(repo, f"refs/heads/{branch}")
        except GitError:
            if not (tip := repo.commit(f"refs/remotes/origin/{branch}") or ""):
                raise
        return _common_ancestor(repo, tip)
    except GitError as error:
        raise _out_of_reach(branch, str(error)) from error


def have_commit(repo: Repo, commit: str) -> str:
    """Make sure that the clone has this commit, fetching it without its history if need be."""
    if not re.fullmatch("[0-9a-f]{40,64}", commit):
        raise _out_of_reach(commit, "that is not the id of a commit")
    if not repo.commit(commit):
        try:
            repo.fetch(commit, depth="--depth=1")
        except GitError as error:
            raise _out_of_reach(commit, str(error)) from error
    return commit


def _fetched_tip(repo: Repo, name: str) -> str:
    repo.fetch(name, depth="--depth=50")
    if tip := repo.commit("FETCH_HEAD"):
        return tip
    raise GitError("it is not a commit")


def _common_ancestor(repo: Repo, tip: str) -> str:
    for deeper in _DEEPEN:
        base = repo.ask("merge-base", tip, "HEAD")
        if not repo.is_shallow or (base and _is_nearest(repo, base, tip)):
            break
        try:
            repo.fetch(tip, repo.commit("HEAD") or "HEAD", depth=deeper)
        except GitError:  # origin lacks a commit that was made here
            repo.fetch(depth=deeper)
    else:
        base = repo.ask("merge-base", tip, "HEAD")
    if not base:
        raise GitError("it shares no history with HEAD")
    return base


def _is_nearest(repo: Repo, base: str, tip: str) -> bool:
    """Whether `base` is surely the nearest common ancestor. A shallow clone may be missing a nearer one."""
    if base in (tip, repo.commit("HEAD")):
        return True
    return not repo.ask("rev-list", "--max-parents=0", tip, "HEAD", f"^{base}")


def _out_of_reach(reference: str, cause: str) -> CannotTell:
    return CannotTell(
        f'the base commit "{reference}" cannot be fetched ({cause}); check the name, fetch it with'
        " `git fetch`, or check out with `fetch-depth: 0`"
    )
