"""Golden sets, and the setting `columns`."""

import csv
import json
import re

import pytest
import yaml

from tests.support.bots import in_repo
from tests.support.case_files import as_csv, as_xlsx, checks, judged, meaning, read, refusal
from tests.support.project import SHARED, needs_shared

RECORDS = [
    {"id": "q1", "question": "What is free?", "ground_truth": "A thousand messages a month", "docs": [{"page": 1}]},
    {"id": 2, "question": " When do you open? ", "ground_truth": "9:30", "tags": ["hours", "desk"], "hard": True},
    {"id": 3, "question": "How many?", "ground_truth": 11, "must_not_include": ["sorry", 404], "meta": {"by": "x"}},
    {"id": 4, "question": "Which card?\u2028\x85é", "ground_truth": ["visa", "debit"]},
    {"id": 5, "question": "Who runs it?", "ground_truth": None},
]
ROWS = [
    ["id", "question", "ground_truth", "tags", "must_not_include"],
    ["q1", "What is free?", "A thousand messages a month"],
    [2, "When do you open?", "9:30", "hours, desk"],
    [3, "How many?", 11, "", "sorry||404"],
    [4, "Which card?\u2028\x85é", "visa||debit"],
    [5, "Who runs it?"],
]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]
FORMS = {
    "a.json": json.dumps(RECORDS, indent=2),
    "a.jsonl": "\n".join(LINES),
    "comments.jsonl": '# version 2\n{"_meta": {"by": "us"}}\n' + "\n\n# the next\n".join(LINES),
    "a.yaml": yaml.safe_dump(RECORDS, sort_keys=False),
    "documents.yaml": yaml.safe_dump_all(RECORDS, sort_keys=False),
    "wrapped.json": json.dumps({"name": "golden", "notes": ["a", "b"], "sources": [{"id": 1}], "items": RECORDS}),
    "as-rasa.json": json.dumps({"version": 1, "test_cases": RECORDS}),
    "as-ours.json": json.dumps({"criteria": {"pass": 0.8}, "cases": RECORDS}),
    "deep.json": json.dumps({"dataset": {"examples": RECORDS}}),
    "in-groups.json": json.dumps({"groups": [{"name": "a", "questions": RECORDS[:2]}, {"questions": RECORDS[2:]}]}),
    "by-id.json": json.dumps({it["id"]: {key: it[key] for key in it if key != "id"} for it in RECORDS}),
    "nested.json": json.dumps(
        [
            {"inputs": {"question": it["question"]}, "outputs": {"ground_truth": it["ground_truth"]}}
            | {key: it[key] for key in it if key not in ("question", "ground_truth")}
            for it in RECORDS
        ]
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_records_read_as_the_same_rows_in_a_csv_file_do(tmp_path, name):
    rows = read(tmp_path, as_csv(ROWS))
    assert [(case.name, checks(case), case.skipped) for case in rows[:2]] == [
        ("q1", [(0, "semantic", judged("A thousand messages a month"))], False),
        ("When do you open?", [(0, "contains_answer", ["9:30"])], False),
    ]
    assert meaning(read(tmp_path, FORMS[name], name)) == meaning(rows)


def test_each_case_has_its_own_line_and_several_lists_become_tags(tmp_path):
    text = "easy:\n- {query: a, answer: b}\n- {query: c, answer: d}\nhard:\n- {query: e, answer: f}\n"
    assert [(it.line, it.tags) for it in read(tmp_path, text, "a.yaml")] == [
        (2, ("easy",)),
        (3, ("easy",)),
        (5, ("hard",)),
    ]


def test_a_record_may_hold_several_turns(tmp_path):
    turns = [{"user": "Hi", "expected": "greet"}, {"user": "Bye", "must_include": ["soon"]}]
    (case,) = read(tmp_path, json.dumps([{"id": "talk", "turns": turns, "level": 2}]), "a.json")
    assert (case.name, checks(case)) == ("talk", [(0, "intent", ["greet"]), (1, "contains", ["soon"])])


THEIRS = [{"n": n, "frage": f"Is it {n}?", "expected_docs": "a.md", "gold_answer": f"It is {n}"} for n in range(40)]
TABLE = [list(THEIRS[0]), *(list(record.values()) for record in THEIRS)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", "\n".join(map(json.dumps, THEIRS))),
        ("a.csv", as_csv(TABLE, delimiter=";")),
        ("a.xlsx", as_xlsx(TABLE)),
    ],
    ids=["jsonl", "csv", "xlsx"],
)
@pytest.mark.parametrize("where", ["gate.yaml", "cases/test-suite.yaml"])
def test_one_message_suggests_a_mapping_which_then_works(project, name, content, where):
    project.write({"gate.yaml": "agent: {type: command, command: cat}\n", f"cases/{name}": content})
    result = project.gate("list")
    (suggested,) = re.findall(r"`(columns: .*?)`", result.stderr)
    assert (result.code, suggested) == (2, "columns: {frage: question, gold_answer: expected}")
    with (project.path / where).open("a") as file:
        file.write(suggested)
    assert [(it["turns"], it["checks"][0]["value"]) for it in project.listed()][7] == (["Is it 7?"], ["It is 7"])


@pytest.mark.parametrize(
    ("record", "said"),
    [
        (
            {"question": "a", "expected_keywords": ["b"], "expected_sources": ["long.md"]},
            "{expected_keywords: mustInclude}",
        ),
        ({"question": "a", "text": "context", "answer": "b"}, "{text: ignore}"),
        ({"user": "u1", "question": "a", "answer": "b"}, "{user: ignore}"),
        ({"question": "a", "answer": "b", "mode": "hybrid"}, "{mode: ignore}"),
        ({"question": "a", "expected": [{"page": 1}]}, '"expected" holds a list'),
        (
            {"question": "a", "ground_truht": "b"},
            'a.jsonl:1:20: unknown key "ground_truht"; did you mean "ground truth"?',
        ),
    ],
)
def test_a_fault_of_every_record_is_said_once(tmp_path, record, said):
    (message,) = refusal(tmp_path, "\n".join([json.dumps(record)] * 30), "a.jsonl").splitlines()
    assert said in message


def test_a_mapped_name_displaces_a_known_one_and_the_nearest_suite_wins(project):
    record = {"question": "a", "reference": "a.md", "gold": "b", "words": ["c"]}
    files = {f"cases/{folder}a.json": json.dumps([record]) for folder in ("", "own/")}
    project.write(in_repo({}, {}, columns={"gold": "expected", "Words": "must include"}) | files)
    project.write({"cases/all.yaml": None, "cases/own/test-suite.yaml": {"columns": {"words": "ignore"}}})
    assert [[check["value"] for check in it["checks"]] for it in project.listed()] == [[["b"], ["c"]], [["b"]]]
    result = project.write({"cases/own/test-suite.yaml": "columns:\n  gold: expectde"}).gate("list")
    assert 'test-suite.yaml:2:3: gate has no column "expectde"; did you mean "expected"?' in result.stderr


def test_a_change_to_the_mapping_edits_the_cases_and_is_listed_as_weakened(project):
    record = {"question": "a", "answer": "ok", "words": ["sure"]}
    project.commit(
        in_repo([record], {"a": "ok, sure"}) | {"cases/test-suite.yaml": {"columns": {"words": "mustInclude"}}}
    )
    project.pull_request({"cases/test-suite.yaml": {"columns": {"words": "ignore"}}})
    result = project.run("--base", "main")
    assert (result.cases["a"]["edited"], [it["how"] for it in result.run["weakened"]]) == (True, ["loosened"])


@needs_shared
def test_public_files_give_as_many_cases_as_they_hold(project):
    with (SHARED / "eval-sets/INDEX.tsv").open() as index:
        files = list(csv.DictReader(index, delimiter="\t"))
    assert [len(project.listed(SHARED / "eval-sets" / it["path"])) for it in files] == [
        int(it["cases"]) for it in files
    ]


@pytest.mark.parametrize(
    "turns",
    [["a", "b"], [{"role": role, "content": it} for role, it in (("user", "a"), ("assistant", "x"), ("user", "b"))]],
)
def test_a_record_may_have_turns_and_one_expectation(tmp_path, turns):
    (case,) = read(tmp_path, json.dumps({"id": "b1", "turns": turns, "expected": "booked"}), "a.jsonl")
    assert ([turn.user for turn in case.turns], checks(case)) == (["a", "b"], [(1, "contains", ["booked"])])


def test_no_list_is_dropped_without_a_word(project):
    lists = {"questions": [{"question": "a", "expected": "x"}], "more": {"cases": [{"query": "b", "answer": "y"}]}}
    result = project.write({"a.json": json.dumps(lists | {"hard": [{"q": "c", "gold": "z"}]})}).gate("list", "a.json")
    assert ("2 cases in 1 file" in result.stdout, 'the list "hard" has no question' in result.stderr) == (True, True)


@pytest.mark.parametrize(
    ("record", "said"),
    [
        (
            {"expected": "answer", "answer": "It opens at nine"},
            'most rows expect the word "answer", and "answer" is ignored',
        ),
        ({"must_not_contain": "sorry", "criteria": ["11.5"]}, "add `columns: {criteria: mustInclude}`"),
        ({"expected": "At nine", "keywords": ["9"]}, '`columns` has "keywrds", which may be a typo'),
        ({"expected": "At nine", "expected_sources": ["a.md"]}, ""),
    ],
)
def test_an_ignored_key_that_may_be_the_real_expectation_gets_a_warning(project, record, said):
    project.write({"cases/test-suite.yaml": {"columns": {"keywrds": "mustInclude"}}})
    records = [{"question": f"Is it {number}?", **record} for number in range(5)]
    warning = project.write({"cases/a.json": json.dumps(records)}).gate("list", "cases").stderr
    assert (said in warning, bool(warning)) == (True, bool(said)), warning


def test_a_mapping_leaves_the_other_formats_alone(project):
    mapping = {"name": "question", "test_case": "question", "expect": "expected", "steps": "expected"}
    rasa = {"test_cases": [{"test_case": "b", "steps": [{"user": "hi"}, {"bot": "ok"}]}]}
    ours = {"name": "a", "turns": ["hi"], "expect": [{"contains": "ok"}]}
    project.write(in_repo(ours, {}, columns=mapping) | {"cases/rasa.yaml": rasa})
    assert [it["format"] for it in project.listed()] == ["native", "rasa"]
