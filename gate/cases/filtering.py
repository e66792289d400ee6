"""Picks cases by path, suite name, case name, part of a name, or tag."""

import os
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from gate.cases.formats.detect import if_skipped
from gate.core.case import Case
from gate.core.errors import Problem, raise_any, refuse
from gate.core.managed import DATASET_PREFIX
from gate.core.text import count, did_you_mean, quoted


@dataclass(frozen=True, slots=True)
class PickedCases:
    cases: list[Case]
    named: frozenset[str]  # ids of cases asked for by name, which run even if disabled or untouched by the diff


def paths_among(words: Sequence[str], folder: Path) -> list[Path]:
    """The files and folders that `words` name, relative to the working directory or to gate.yaml."""
    return [path for word in words if (path := _path(word.partition("::")[0], folder))]


def pick(
    cases: list[Case], words: Sequence[str], tags: Sequence[str], folder: Path, *, off_too: bool = False
) -> PickedCases:
    if not cases:
        raise refuse("there are no cases", "write one under a path that `cases` lists; `gate new case` does that")
    problems = []
    wanted: set[str] = set()
    named: set[str] = set()
    for word in words:
        by_name, by_place = _match(word, cases, folder)
        if not by_name and not by_place:
            names = {case.id if "::" in word else case.name for case in cases} | {case.suite for case in cases}
            remedy = did_you_mean(word, names, "`gate list` shows them all")
            problems.append(Problem(f'no path, suite or case matches "{word}"', remedy))
        if len(by_place) == 1 and not by_place[0].enabled and word.endswith(Path(by_place[0].file).name):
            by_name = by_place  # a file that holds a single case counts as that case's name
        named.update(case.id for case in by_name)
        wanted.update(case.id for case in by_name + by_place)
    known_tags = {tag.casefold(): tag for case in cases for tag in case.tags}
    for tag in tags:
        if tag.casefold() not in known_tags:
            remedy = did_you_mean(tag, known_tags.values()) if known_tags else "add `tags` to a case or a suite"
            problems.append(Problem(f'no case has the tag "{tag}"', remedy))
    raise_any(problems)

    folded = {tag.casefold() for tag in tags}
    matching = [
        case
        for case in cases
        if (not words or case.id in wanted) and (not tags or folded.intersection(map(str.casefold, case.tags)))
    ]
    if not matching:
        raise refuse("no case matches both the names and the tags given", "drop one of them")
    if not off_too and all(case.skipped for case in matching):
        first = matching[0]
        noun, remedy = if_skipped(first.format)
        cause = f"there is nothing to test: {count(len(matching), f'{noun} expects', f'{noun}s expect')} nothing"
        raise refuse(cause, remedy, os.path.relpath(folder / first.file), first.line)
    named -= {case.id for case in matching if case.skipped}
    picked = [case for case in matching if case.enabled or off_too or case.id in named]
    if not picked:
        cause = f"no case is on ({count(len(matching), 'is', 'are')} switched off)"
        raise refuse(cause, "set `enabled: true`, or run a case by its name")
    return PickedCases(picked, frozenset(named))


def narrow(cases: list[Case], keywords: Sequence[str], ids: Collection[str] | None = None) -> list[Case]:
    """The cases whose name holds one of the keywords, in any letter case, and whose id is among `ids`."""
    parts = [_folded(keyword) for keyword in keywords]
    if parts and not (cases := [case for case in cases if any(part in _folded(case.name) for part in parts)]):
        raise refuse(f"no case that could be played has {quoted(keywords)} in its name", "`gate list` shows them all")
    wanted = None if ids is None else set(ids)
    if wanted is not None and not (cases := [case for case in cases if case.id in wanted]):
        raise refuse("none of the cases that were asked for is left to play", "`gate list` shows them all")
    return cases


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _match(word: str, cases: list[Case], folder: Path) -> tuple[list[Case], list[Case]]:
    """The cases that `word` names, and those in the path or the suite that it names."""
    file, is_id, name = word.partition("::")
    path = _path(file, folder)
    place = Path(os.path.relpath(path, folder)).as_posix() if path else None
    by_name = [case for case in cases if word in (case.id, case.name) or (is_id and case.id == f"{place}::{name}")]
    by_place = [case for case in cases if case.suite.casefold() == word.casefold() or (not path and case.file == word)]
    if path and not is_id:
        whole = folder.is_relative_to(path)
        by_place += [case for case in cases if whole or case.file == place or case.file.startswith(f"{place}/")]
    if not by_name and not by_place:
        by_name = [case for case in cases if case.name.casefold() == word.casefold()]
    return by_name, by_place


def _path(word: str, folder: Path) -> Path | None:
    is_path = word and not word.startswith(DATASET_PREFIX)
    candidates = (os.path.abspath(word), os.path.abspath(folder / word)) if is_path else ()
    return next((Path(path) for path in candidates if os.path.exists(path)), None)
