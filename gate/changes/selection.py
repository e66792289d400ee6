"""Which cases a set of changed paths can affect. In doubt, a case runs."""

import posixpath
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from gate.core.case import Case


def matches(patterns: Sequence[str], path: str) -> bool:
    """Whether the path matches these .gitignore-style patterns. Both start at the repository's root."""
    return bool(patterns) and bool(_spec(tuple(patterns)).match_file(path))


@cache
def _spec(patterns: tuple[str, ...]) -> Any:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns)


def from_root(folder: str, file: str) -> str:
    return posixpath.normpath(posixpath.join(folder, file))


@dataclass(frozen=True, slots=True)
class Affected:
    cases: list[Case]
    idle_paths: list[str]  # the changed paths that selected none of them


def affected(
    cases: Sequence[Case],
    changed: Collection[str],
    *,
    test_files: Collection[str],
    folder: str,
    watch: Sequence[str] | None,
    ignore: Sequence[str],
    before: dict[str, Case],
) -> Affected:
    """`changed` and `test_files` are spelt from the root, and `folder` is gate.yaml's.

    `before` gives each case as the base commit has it, so that a suite file that is gone still selects.
    """
    others = {path for path in changed if path not in test_files and not matches(ignore, path)}
    selecting: set[str] = set()

    @cache
    def watched(patterns: tuple[str, ...] | None) -> bool:
        found = [path for path in others if is_watched(patterns, path)]
        selecting.update(found)
        return bool(found)

    @cache
    def touched(file: str) -> bool:
        selecting.add(path := from_root(folder, file))
        return path in changed

    def is_hit(case: Case) -> bool:
        old = before.get(case.id, case)
        named = (file.path for file in (*case.named_files, *old.named_files))
        files = (case.file, *case.depends_on, *old.depends_on, *named)
        return any([*map(touched, files), watched(default if case.watch is None else case.watch)])

    default = None if watch is None else tuple(watch)
    hit = list(filter(is_hit, cases))
    return Affected(hit, sorted(set(changed) - selecting, key=lambda path: (path not in others, path)))


def is_watched(patterns: Sequence[str] | None, path: str) -> bool:
    """None watches everything. Git gives a submodule or a linked folder as one path, which stands for all below it."""
    if patterns is None or matches(patterns, path):
        return True
    return any(pattern.lstrip("/").startswith(f"{path}/") for pattern in patterns)


def files_of(cases: Sequence[Case], folder: str) -> set[str]:
    """The case, suite and fixture files, from the root."""
    return {from_root(folder, file) for file in {file for case in cases for file in (case.file, *case.depends_on)}}


def unmatched_patterns(patterns: Collection[str], files: Collection[str]) -> list[str]:
    """The `watch` patterns that match no file, and so can never select a case."""
    wanted = (pattern for pattern in sorted(patterns) if not pattern.startswith("!"))
    return [pattern for pattern in wanted if not any(matches([pattern], path) for path in files)]
