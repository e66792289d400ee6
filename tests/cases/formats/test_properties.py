import contextlib
import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gate.authoring.export.files import write_csv, write_xlsx
from gate.authoring.export.sheet import COLUMNS, case_row
from gate.cases.formats.sheets import cell_formats, delimited
from gate.checks.judged import Semantic
from gate.checks.table import check_class
from gate.config.columns import ColumnNames
from gate.core.case import Case, Turn
from gate.core.errors import InputError
from tests.support.case_files import as_csv, checks, meaning, read

AWKWARD = [*"=+-@'\",;|/#\\\t\r\n\0\x1b\xa0 []{}“”ab_1é🙂\u2028\ufeff", "||", "_x000D_", "null", "// ", "sep="]
texts = st.lists(st.sampled_from(AWKWARD), min_size=1, max_size=6).map("".join)
said = texts.filter(str.strip)
some_checks = st.lists(
    st.builds(
        lambda kind, value: check_class(kind)(value),
        st.sampled_from(["contains", "contains_any", "contains_answer", "not_contains", "equals", "intent"]),
        st.lists(texts, min_size=1, max_size=2),
    )
    | st.builds(Semantic, st.fixed_dictionaries({"reference": st.none() | texts, "threshold": st.none()})),
    min_size=1,
    max_size=2,
).map(tuple)
cases = st.builds(
    Case,
    name=said,
    file=st.just(""),
    line=st.just(0),
    format=st.just(""),
    critical=st.booleans(),
    description=texts,
    tags=st.lists(texts, max_size=2, unique=True).map(tuple),
    turns=st.lists(
        st.builds(Turn, said, some_checks, human_delay_ms=st.sampled_from([0, 1.5, 12000])), min_size=1, max_size=2
    ).map(tuple),
)
data = st.recursive(
    st.none() | st.booleans() | st.integers() | texts | st.sampled_from(["tool_call", "text", "a"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(
                [
                    "question",
                    "mustInclude",
                    "user",
                    "expected",
                    "checks",
                    "type",
                    "name",
                    "tool_name",
                    "args",
                    "arg_matching",
                    "a",
                ]
            ),
            inner,
            max_size=4,
        )
    ),
    max_leaves=10,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@pytest.mark.parametrize("write", [write_csv, write_xlsx])
@settings(max_examples=60)
@given(case=cases)
def test_any_case_reads_back_the_same(folder, write, case):
    cells, differing = case_row(case)
    assert differing == []
    write(folder / "out", COLUMNS, [[cells.get(name, "") for name in COLUMNS]])
    assert meaning(read(folder, (folder / "out").read_bytes())) == [case]


@given(row=st.lists(texts, min_size=1, max_size=4))
def test_no_csv_cell_starts_like_a_formula(folder, row):
    write_csv(folder / "out", ["a"], [row])
    _, cells = csv.reader(io.StringIO((folder / "out").read_bytes().decode("utf-8-sig"), newline=""))
    assert len(cells) == len(row)
    assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for cell in cells)


@given(
    rows=st.lists(st.lists(st.text('ab,;|\t"\n ', max_size=6), min_size=2, max_size=2), max_size=4),
    separator=st.sampled_from(",;\t|"),
)
def test_what_the_csv_module_writes_we_read(rows, separator):
    table = delimited.read(as_csv([["input", "expected"], *rows], delimiter=separator), "a.csv", ColumnNames().known)
    wanted = [{index: cell.strip() for index, cell in enumerate(row) if cell.strip()} for row in rows]
    assert [row.cells for row in table.rows][1:] == [cells for cells in wanted if cells]


@given(items=st.lists(st.tuples(said, said), min_size=1, max_size=3))
def test_json_lines_keep_every_text(folder, items):
    lines = (json.dumps({"question": question, "mustInclude": [text]}) for question, text in items)
    found = read(folder, "\n".join(lines), "a.jsonl")
    assert [(case.turns[0].user, checks(case)[0][2][0]) for case in found] == items


@given(cents=st.integers(0, 10**12))
def test_an_amount_shows_as_python_formats_it(cents):
    assert cell_formats.format_number(repr(cents / 100), "#,##0.00", False) == f"{cents // 100:,}.{cents % 100:02}"


@given(one=data, other=data)
def test_any_data_gives_cases_that_test_something_or_a_refusal(folder, one, other):
    files = {
        "a.json": json.dumps({"story": "s", "goals": one, "goal_details": other}),
        "b.json": json.dumps([{"question": one, "mustInclude": other}, one]),
        "c.csv": as_csv([["turns", "gate"], [json.dumps(one), ""], ['["hi"]', json.dumps(other)]]),
    }
    for name, text in files.items():
        with contextlib.suppress(InputError):
            cases = read(folder, text, name)
            assert all(case.tests_something != case.skipped and (case.turns or case.script) for case in cases)
