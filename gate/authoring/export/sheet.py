"""Turns cases into rows of a sheet. Each row is read back, to find out exactly what it loses."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gate.authoring.writing import without_empty
from gate.cases.formats.sheets import extras
from gate.cases.formats.sheets.sheet_row import read_row
from gate.checks.answers import ContainsAnswer
from gate.checks.judged import Semantic
from gate.checks.text import Contains, ContainsAny, Equals, Intent, NotContains, Regex
from gate.core.case import Case, Turn
from gate.core.check import Check
from gate.core.errors import InputError
from gate.core.text import visible

COLUMNS = (
    *("name", "utterance", "evalMode", "expected", "mustInclude", "mustNotInclude", "turns"),
    *("threadCount", "requestsPerThread", "performance_scalability"),
    *("tags", "enabled", "critical", "description", "gate"),
)
Cells = dict[str, str]
_MODES: dict[type[Check], str] = {ContainsAny: "contains", Intent: "intent", Regex: "regex", Equals: "exact"}
_LISTS: dict[type[Check], str] = {Contains: "mustInclude", NotContains: "mustNotInclude"}
_COMPARED = (*extras.PARTS, "turns", "enabled", "critical", "load")
_PROBE = {"performance_scalability": "yes", "name": "probe"}  # makes a row readable even if it has no check


def case_row(case: Case) -> tuple[Cells | None, list[str]]:
    """Returns the row, and the parts that it loses. What the usual columns cannot hold goes into the column `gate`."""
    case = replace(case, critical=case.critical or None)
    cells = _storable({"name": case.name, "description": case.description, "tags": ", ".join(case.tags)})
    cells |= {"enabled": "no"} if not case.enabled else {}
    cells |= {"critical": "yes"} if case.critical else {}
    if load := case.load:
        cells |= {"threadCount": str(load.users), "requestsPerThread": str(load.requests)}
        cells |= {"performance_scalability": "yes"} if load.users == load.requests == 1 else {}
    cells |= _conversation(case.turns)
    labels = {key: cells[key] for key in ("name", "description", "tags") if key in cells}
    usual = _read({"utterance": "probe"} | _PROBE | labels)
    own = {part: extras.dump(case, part) for part in extras.PARTS if not usual or _differs(usual, case, part)}
    own |= {"name": case.name} if "name" not in cells else {}
    cells = {key: text for key, text in cells.items() if key not in own or key == "name"}
    if own := {part: value for part, value in own.items() if value is not None}:
        cells["gate"] = _json(own)
    if (back := _read(cells)) is None:
        return None, []
    return cells, [part for part in _COMPARED if _differs(back, case, part)]


def _differs(one: Case, other: Case, part: str) -> bool:
    return bool(getattr(one, part) != getattr(other, part))


def _read(cells: Cells) -> Case | None:
    with contextlib.suppress(InputError):
        return read_row(cells, "", 0)
    return None


def _reads_back_as(cells: Cells, turns: tuple[Turn, ...]) -> bool:
    back = _read(cells | _PROBE)
    return back is not None and back.turns == turns


def _storable(cells: Cells) -> Cells:
    """The cells as a file gives them back: trimmed, and with no control characters."""
    return {name: stored for name, text in cells.items() if (stored := visible(text).strip())}


def _json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if visible(text) == text else json.dumps(value)


def _conversation(turns: tuple[Turn, ...]) -> Cells:
    if len(turns) == 1:
        for option in _cell_options(turns[0].checks):
            if _reads_back_as(cells := _storable({"utterance": turns[0].user, **option}), turns):
                return cells
    return {"turns": _json([_turn(turn) for turn in turns])} if turns else {}


def _turn(turn: Turn) -> dict[str, Any]:
    delay = int(turn.human_delay_ms) if turn.human_delay_ms % 1 == 0 else turn.human_delay_ms
    rest = without_empty({"humanDelayMs": delay, "metadata": turn.metadata, "ordered": turn.ordered})
    for option in _cell_options(turn.checks):
        for keys in ({key: text for key, text in option.items() if key != "evalMode"}, option):
            if _reads_back_as({"turns": _json([item := {"user": turn.user, **keys, **rest}])}, (turn,)):
                return item
    return {"user": turn.user, **rest, "checks": extras.dump(turn, "checks")}


def _cell_options(checks: tuple[Check, ...]) -> Iterator[Cells]:
    """Yields ways to write the checks in the usual columns, the simplest first."""
    if len({check.kind for check in checks}) < len(checks):
        return
    for join in ("||".join, _json):
        cells: Cells = {}
        for check in checks:
            if isinstance(check, Contains) and len(check.value) == 1 and len(checks) == 1:
                cells |= {"evalMode": "contains", "expected": join(check.value)}
            elif isinstance(check, ContainsAnswer):  # no mode stands for it
                cells["expected"] = join(check.value)
            elif type(check) in _LISTS:
                cells[_LISTS[type(check)]] = join(check.value)
            elif isinstance(check, Semantic):
                cells |= {"evalMode": "semantic", "expected": check.value["reference"] or ""}
            elif type(check) in _MODES:
                cells |= {"evalMode": _MODES[type(check)], "expected": join(check.value)}
        yield cells
