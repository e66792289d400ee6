"""Guesses the `columns` that a table needs, for the error that refuses it, or a warning that it is misread."""

import itertools
import re
import statistics
from collections import Counter
from collections.abc import Iterator

from gate.cases.formats.sheets.table import SheetRow, Table
from gate.cases.source import Source
from gate.config.columns import CONVERSATION, EXPECTATION, ColumnNames
from gate.core.managed import DATASET_PREFIX
from gate.core.text import as_json, one_line

_SAMPLE, _WIDEST = 200, 200  # the rows and the columns that are looked at
_ASKS = re.compile(r"quest|query|input|prompt|message|utter|user|customer|conversation|turns|^q$", re.I)
_ANSWERS = re.compile(r"answer|response|reply|output|truth|gold|reference|^a$", re.I)
_EXPECTS = re.compile(r"expect|target|keyword|contain|include|fact|phrase|term|substring|criteria", re.I)
_FORBIDS = re.compile(r"(?<![a-z])not?(?![a-z])|forbid|exclu|never|avoid", re.I)
_POINTS_ELSEWHERE = re.compile(r"source|doc|chunk|file|page|path|url|section|context|tool|categor|type|ids?$", re.I)


def mapping_remedy(table: Table, header: SheetRow, source: Source) -> str:
    known = source.columns.of_header(header.cells)
    free = {header.cells[at]: cells for at, cells in _cells_by_column(table, header).items() if at not in known}
    guessed = {}
    if not CONVERSATION.intersection(known.values()):
        heading = max(free, key=lambda it: _like_a_question(it, free[it]), default="their_name")
        guessed[heading] = "turns" if any(cell.startswith("[") for cell in free.pop(heading, ())) else "question"
    if not EXPECTATION.intersection(known.values()) and "turns" not in guessed.values():
        heading = max(free, key=lambda it: _like_an_answer(it, free[it]), default="their_answer")
        guessed[heading] = _expectation(heading, free.get(heading, []))
    remedy = f"add {as_setting(guessed)} to gate.yaml or test-suite.yaml, with the names that fit"
    is_file = not source.file.startswith(DATASET_PREFIX)
    return remedy + ', or leave the file out with an entry "!path" under `cases`' * is_file


def doubts_about(table: Table, header: SheetRow, used: dict[int, str], names: ColumnNames) -> Iterator[tuple[str, str]]:
    """A cause and a remedy for each sign that a column which is ignored holds the real expectation."""
    cells = _cells_by_column(table, header)
    free = {header.cells[at]: cells[at] for at in cells if at not in used and not names.is_mapped(header.cells[at])}
    mapped_here = {names.mapped_like(heading) for heading in header.cells.values() if names.is_mapped(heading)}
    for heading in free:
        if (near := names.mapped_like(heading)) and near not in mapped_here:
            yield f'"{one_line(heading, 60)}" is ignored', f'`columns` has "{near}", which may be a typo of it'
    demanded = [cell for at in used if used[at] in ("expected", "answer") for cell in cells.get(at, ())]
    label, times = Counter(demanded).most_common(1)[0] if demanded else ("", 0)
    is_a_label = times > max(2, len(demanded) / 2) and label.isidentifier() and "evalMode" not in used.values()
    only_forbids = not demanded and not {"mustInclude", "intent", "turns", "gate", "evalMode"} & set(used.values())
    heading = max(free, key=lambda it: _like_an_answer(it, free[it]), default="")
    is_text, *is_named_so, _ = _like_an_answer(heading, free.get(heading, []))
    if (is_a_label or only_forbids) and is_text and any(is_named_so):
        seen = f'most rows expect the word "{one_line(label, 40)}"' if is_a_label else "the rows only forbid texts"
        setting = as_setting({heading: _expectation(heading, free[heading])})
        yield f'{seen}, and "{one_line(heading, 60)}" is ignored', f"add {setting}, or map it to `ignore`"


def _cells_by_column(table: Table, header: SheetRow) -> dict[int, list[str]]:
    rows = [row for row in table.rows[: _SAMPLE + 1] if row.number > header.number]
    return {at: [row.cells[at] for row in rows if at in row.cells] for at in itertools.islice(header.cells, _WIDEST)}


def as_setting(mapping: dict[str, str]) -> str:
    def key(name: str) -> str:
        return name if re.fullmatch(r"[\w.]+", name) else as_json(one_line(name, 200))

    return "`columns: {" + ", ".join(f"{key(theirs)}: {ours}" for theirs, ours in mapping.items()) + "}`"


def _like_a_question(heading: str, cells: list[str]) -> tuple[bool, int, float]:
    is_named_so = bool(_ASKS.search(heading)) and not _POINTS_ELSEWHERE.search(heading)
    return is_named_so, sum(cell.endswith(("?", "？")) for cell in cells), _length(cells)


def _like_an_answer(heading: str, cells: list[str]) -> tuple[bool, bool, bool, float]:
    is_text = not _POINTS_ELSEWHERE.search(heading) and not set(cells) <= {"true", "false"}
    return is_text, bool(_ANSWERS.search(heading)), bool(_EXPECTS.search(heading)), _length(cells)


def _expectation(heading: str, cells: list[str]) -> str:
    if _FORBIDS.search(heading):
        return "mustNotInclude"
    is_list = any(cell.startswith("[") for cell in cells)
    return "mustInclude" if is_list and "any" not in heading.lower() else "expected"


def _length(cells: list[str]) -> float:
    return statistics.fmean(map(len, cells)) if cells else 0
