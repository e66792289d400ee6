import json
import shutil

import pytest

from tests.support.case_files import as_xlsx, checks, meaning, read, refusal
from tests.support.project import ROOT

ITEMS = [
    {"question": "When is it?", "mustInclude": ["9:30", "http://a.example/b"]},
    {"question": "no", "mustInclude": ["012"], "mustNotInclude": ["it's 1.10"]},
]
ROWS = [
    ["Question", "Must include", "must_not_include"],
    ["When is it?", "9:30\nhttp://a.example/b"],
    ["no", "012", "it's 1.10"],
]
FORMS = {
    "a.yaml": "- question: When is it?\n  mustInclude: [9:30, http://a.example/b]\n"
    "- Question: no\n  must_include: 012\n  mustNotInclude: it's 1.10\n  notes: why\n",
    "wrapped.json": json.dumps({"questions": ITEMS}, indent="\t"),
    "fenced.json": f"```json\n{json.dumps(ITEMS)}\n```\n",
    "cases.json": json.dumps({"cases": ITEMS}),
    "a.jsonl": "\n\n".join(map(json.dumps, ITEMS)) + "\n",
    "documents.yaml": "\n---\n".join(map(json.dumps, ITEMS)),
    "literal.json": "// Ana's list\n[\n"
    " { question: 'When is it?', mustInclude: ['9:30', 'http://a.example/b'] }, // typo\n"
    " /* a\n b */ { question: 'no', mustInclude: ['012'], mustNotInclude: [\"it's 1.10\"] },\n]",
    "declared.json": "// Ana's\nexport const cases: Case[] = [\n"
    " { question: `When is it?`, mustInclude: ['9:30', `http://a.example/b`], category: 'hours' },\n"
    " { question: 'no', mustInclude: ['012'], mustNotInclude: [`it's 1.10`] },\n];\n",
    "items.json": "".join(f"{json.dumps(item)}, // why\n" for item in ITEMS),
    "curly.yaml": "- question: “When is it?”\n  mustInclude: [“9:30”, http://a.example/b]\n"
    "- question: no\n  mustInclude: ‘012’\n  mustNotInclude: [“it's 1.10”]\n",
    "no-break.yaml": "-~question:~When is it?\n~~mustInclude:\n~~-~9:30\n~ -~http://a.example/b\n"
    "- question:~|-\n~~~~no\n  mustInclude: ~012\n~~mustNotInclude:~it's 1.10\n".replace("~", "\u00a0"),
    "a.csv": 'question,mustInclude,mustNotInclude\nWhen is it?,9:30||http://a.example/b,\nno,"[""012""]",it\'s 1.10\n',
    "a.xlsx": as_xlsx(ROWS),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_cases(tmp_path, name):
    clean = read(tmp_path, json.dumps(ITEMS), "clean.json")
    assert [(case.name, checks(case)) for case in clean] == [
        ("When is it?", [(0, "contains", ["9:30", "http://a.example/b"])]),
        ("no", [(0, "contains", ["012"]), (0, "not_contains", ["it's 1.10"])]),
    ]
    assert meaning(read(tmp_path, FORMS[name], name)) == meaning(clean)


def test_no_break_spaces_and_backticks_inside_a_text_stay(tmp_path):
    (case,) = read(tmp_path, "- question: |-\n    Prix:\u00a05\n    \u00a0ok\n  mustInclude: 5\u00a0kg\n", "a.yaml")
    assert (case.turns[0].user, checks(case)) == ("Prix:\u00a05\n\u00a0ok", [(0, "contains", ["5\u00a0kg"])])
    (case,) = read(tmp_path, "[{question: a, mustInclude: [run `ls`]}]", "a.yaml")
    assert checks(case) == [(0, "contains", ["run `ls`"])]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("- question: a\n  mustInclde: b\n", ':2:3: unknown key "mustInclde"; did you mean "mustInclude"?'),
        ("- question: a\n  mustInclude: [' ']\n", '"mustInclude" holds an empty text'),
        ('[{"question": null, "mustInclude": "b"}]', '"question" is missing'),
        ("- mustInclude: b\n", '"question" is missing'),
        ("- question: a\n  mustInclude: b\n- c\n", ":3:3: this is not a question"),
        ("- question: a\n  mustInclude: b\n  must_include: c\n", 'two keys stand for "mustInclude"'),
        ('{"question": "a", "mustInclude": "b"}\n\n{"mustInclude": "c"}\n', ':3:1: "question" is missing'),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, said):
    assert said in refusal(tmp_path, text, "a.yaml")


def test_all_texts_are_required_and_none_forbidden_in_any_letter_case(project):
    shutil.copytree(
        ROOT / "examples/questions", project.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".gate")
    )
    more = [
        {"name": "upper", "question": "open?", "mustInclude": ["SUNDAYS"]},
        {"name": "one of two", "question": "open?", "mustInclude": ["Sundays", "Mondays"]},
        {"name": "forbidden", "question": "open?", "mustNotInclude": ["Mondays", "CLOSED"]},
    ]
    result = project.write({"cases/more.jsonl": "\n".join(map(json.dumps, more))}).run()
    assert (result.code, len(result.cases)) == (1, 7)
    assert {name for name, case in result.cases.items() if case["outcome"] != "passed"} == {"one of two", "forbidden"}
