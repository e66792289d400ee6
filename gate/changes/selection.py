"""Which cases a set of changed paths can affect. In doubt, a case runs."""

import posixpath
import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

from gate.core.case import Case

_DEPENDENCY_FILE = re.compile(
    r"(^|/)((\w+-)?(requirements|constraints)[^/]*\.(txt|in|lock)|requirements/[^/]+|pyproject\.toml|setup\.(py|cfg)"
    r"|(uv|poetry|pdm|pixi|yarn|bun|Cargo|Gemfile|Pipfile|composer)\.lockb?|Pipfile|Gemfile|Cargo\.toml|go\.(mod|sum)"
    r"|pylock[^/]*\.toml|environment\.ya?ml|package(-lock)?\.json|pnpm-lock\.yaml|composer\.json)$"
)


def matches(patterns: Sequence[str], path: str) -> bool:
    """Whether the path matches these .gitignore-style patterns. Both start at the repository's root."""
    return bool(patterns) and bool(_spec(tuple(patterns)).match_file(path))


@cache
def _spec(patterns: tuple[str, ...]) -> Any:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns)


def from_root(folder: str, file: str) -> str:
    return posixpath.normpath(posixpath.join(folder, file))


def affected(
    cases: Sequence[Case],
    changed: Collection[str],
    *,
    all_cases: Sequence[Case],
    folder: str,
    watch: Sequence[str] | None,
    ignore: Sequence[str],
    before: dict[str, Case],
) -> list[Case]:
    """`changed` is spelt from the root, and `folder` is gate.yaml's. `all_cases` are those of both commits.

    `before` gives each case as the base commit has it, so that a suite file that is gone still selects.
    """
    test_files = {from_root(folder, file) for file in {f for case in all_cases for f in (case.file, *case.depends_on)}}
    others = [path for path in changed if path not in test_files and not matches(ignore, path)]

    @cache
    def watched(patterns: tuple[str, ...] | None) -> bool:
        return bool(others) if patterns is None else any(matches(patterns, path) for path in others)

    @cache
    def touched(file: str) -> bool:
        return from_root(folder, file) in changed

    default = None if watch is None else tuple(watch)
    return [
        case
        for case in cases
        if any(map(touched, (case.file, *case.depends_on, *before.get(case.id, case).depends_on)))
        or watched(default if case.watch is None else case.watch)
    ]


def dependency_files(
    changed: Collection[str], folder: str, watch: Sequence[str] | None, ignore: Sequence[str]
) -> list[str]:
    """The changed dependency files that may be the agent's: beside or above gate.yaml, or under `watch`."""

    def counts(path: str) -> bool:
        above = f"{folder}/".startswith(f"{parent}/") if (parent := posixpath.dirname(path)) else True
        return not matches(ignore, path) and (above or watch is None or matches(watch, path))

    return sorted(path for path in changed if _DEPENDENCY_FILE.search(path) and counts(path))


def unmatched_patterns(patterns: Collection[str], files: Collection[str]) -> list[str]:
    """The `watch` patterns that match no file, and so can never select a case."""
    wanted = (pattern for pattern in sorted(patterns) if not pattern.startswith("!"))
    return [pattern for pattern in wanted if not any(matches([pattern], path) for path in files)]
