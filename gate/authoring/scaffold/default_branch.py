"""Finds a repository's default branch from what the clone knows, with no call to its server."""

from gate.changes.git import Repo

_USUAL_NAMES = ("main", "master", "trunk", "develop")


def default_branch(repo: Repo | None) -> str:
    """The branch that the remote's HEAD names. Git notes that on a clone, but not on a first push.

    Failing that, it is a branch with a usual name, the remote's only branch, or the checked-out one.
    """
    if repo is None:
        return _USUAL_NAMES[0]
    remotes = (repo.ask("remote") or "").split()
    remote = "origin" if "origin" in remotes or not remotes else remotes[0]
    prefix = f"refs/remotes/{remote}/"
    if head := repo.ask("symbolic-ref", "--quiet", f"{prefix}HEAD"):
        return head.removeprefix(prefix)
    branches = _branches(repo, prefix) or _branches(repo, "refs/heads/")
    names = (repo.ask("config", "init.defaultBranch"), *_USUAL_NAMES)
    if usual := next((name for name in names if name in branches), None):
        return usual
    if len(branches) == 1:
        return branches[0]
    return repo.ask("branch", "--show-current") or _USUAL_NAMES[0]


def _branches(repo: Repo, prefix: str) -> list[str]:
    return [ref.removeprefix(prefix) for ref in (repo.ask("for-each-ref", "--format=%(refname)", prefix) or "").split()]
