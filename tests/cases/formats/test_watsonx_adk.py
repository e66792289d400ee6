import copy
import csv
import json

import pytest

from gate.checks.watsonx import ToolGoals
from gate.core.check import Scope
from gate.core.transcript import Exchange, Reply, ToolCall, Transcript
from tests.support.case_files import checks, read, refusal
from tests.support.project import ROOT, SHARED, needs_shared

REFUND = json.loads((ROOT / "examples/watsonx/cases/refund.json").read_text())


def load(folder, **changes):
    return read(folder, json.dumps(REFUND | changes), "refund.json")[0]


def why(check, *calls):
    transcript = Transcript([Exchange("hi", Reply("", [ToolCall(*call) for call in calls]))])
    return check.run(Scope(transcript)).reason


def goals(*items):
    blank = {"tool": "t", "arguments": {}, "matching": {}, "after": []}
    return ToolGoals([blank | {"name": f"g{index}"} | item for index, item in enumerate(items)])


def test_ground_truth_is_a_simulated_user_with_goals(tmp_path):
    case = load(tmp_path, runtime_context={"user": "ana"}, unknown="ignored")
    assert (case.name, case.script, case.tags) == ("refund", REFUND["story"], ("agent:order_desk",))
    assert ([turn.user for turn in case.turns], case.limits.max_turns) == (["I want a refund."], 5)
    assert case.variables == {"user": "ana"}
    (_, _, tools), (_, kind, text) = checks(case)
    assert [(goal["tool"], goal["after"]) for goal in tools] == [("find_order", []), ("refund", ["find_order-1"])]
    assert kind == "semantic"
    assert text["reference"].startswith("Order A-17 is refunded within 5 days.")
    assert text["reference"].endswith('["5 days"]')


def test_scripted_prompts_and_assertions_need_no_simulator(tmp_path):
    details = [{"type": "assert_llm", "kind": "policy", "check": "Never swears"}]
    case = load(tmp_path, user_prompts=["A-17"], goals={}, goal_details=details)
    assert ([turn.user for turn in case.turns], case.script) == (["I want a refund.", "A-17"], None)
    assert checks(case)[0][2]["reference"] == "Never swears"


def test_order_carries_through_a_text_goal(tmp_path):
    case = load(tmp_path, goals={"find_order-1": ["summarize"], "summarize": ["refund-1"]})
    assert checks(case)[0][2][1]["after"] == ["find_order-1"]


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda data: data["goals"].update({"summarize": ["find_order-1"]}), "the goals wait for each other"),
        (lambda data: data["goals"].update({"refund-1": ["sumarize"]}), 'did you mean "summarize"?'),
        (lambda data: data["goals"].pop("refund-1"), '"summarize" is not in "goals"'),
        (lambda data: data["goal_details"][0].pop("tool_name"), '"tool_name" is missing'),
        (lambda data: data["goal_details"][1].update(arg_matching={"reson": "fuzzy"}), 'did you mean "reason"?'),
        (lambda data: data["goal_details"][1].update(arg_matching={"reason": "loose"}), 'cannot be "loose"'),
        (lambda data: data["goal_details"].append(data["goal_details"][0]), "two goals are named"),
        (lambda data: data.update(story=""), '"story" is empty'),
        (lambda data: data.update(goals={}, goal_details=[]), "tests nothing"),
    ],
)
def test_a_broken_file_is_named(tmp_path, edit, said):
    edit(data := copy.deepcopy(REFUND))
    assert said in refusal(tmp_path, json.dumps(data, indent=1), "a.json")


@pytest.mark.parametrize(
    ("wanted", "rule", "actual", "holds"),
    [
        ("Ana", "strict", "ANA", True),
        ("10", "strict", 10.0, True),
        ("12345678901234567890123456789012", "strict", "12345678901234567890123456789013", False),
        (["a", "b"], "strict", ["B", "a"], True),
        (["a", "b"], "strict", ["a"], False),
        (True, "strict", "true", True),
        ({"b": 1}, "strict", {"b": 1, "c": 2}, True),
        ({"b": 1}, "strict", {"b": 2}, False),
        ({"b": 1}, "ignore", {"b": 2}, True),
        ("<IGNORE>", "strict", None, True),
        ("a", "strict", None, False),
        ("a", "optional", None, True),
        ("a", "optional", "b", False),
        ("a", "fuzzy", None, False),
        ("2025-01-05", "fuzzy", "January 5th, 2025", True),
        ("2025-01-05", "fuzzy", "2025-01-06", False),
        (1.5, "fuzzy", "1.5004", True),
        ("arrived broken", "fuzzy", "The lamp arrived broken.", True),
        ("arrived broken", "fuzzy", "changed my mind", False),
        ("123 Main Street", "fuzzy", "124 Main Street", False),
    ],
)
def test_argument_matching(wanted, rule, actual, holds):
    check = goals({"arguments": {"a": wanted}, "matching": {"a": rule}})
    assert (why(check, ("t", {"extra": 1} | ({} if actual is None else {"a": actual}))) == "") is holds


def test_the_reason_names_what_went_wrong(tmp_path):
    check = load(tmp_path).checks[0]
    find, refund = ("find_order", {"id": "a-17"}), ("refund", {"id": "A-17", "reason": "it arrived broken"})
    assert why(check, ("log",), ("find_order", {"id": "A-1"}), find, find, refund) == ""
    assert why(check, refund, find, refund) == "called `refund` before `find_order`"
    assert why(check, refund) == 'did not call `find_order({"id": "A-17"})`'
    assert why(check, ("find_order", {"id": "A-1"}), refund) == 'called `find_order` with id "A-1", not "A-17"'


def test_each_goal_needs_a_call_of_its_own():
    assert why(goals({}, {}), ("t",)) == "did not call `t`"
    assert why(goals({}, {"arguments": {"a": 1}}), ("t", {"a": 1}), ("t", {"a": 2})) == ""
    assert why(goals({}, {"tool": "u", "after": ["g0"]}, {"after": ["g1"]}), ("t",), ("t",), ("u",), ("t",)) == ""
    assert "none are expected" in why(goals({"arguments": None}), ("t", {"a": 1}))


def test_a_file_upload_is_refused_and_never_passed(project):
    config = {"agent": {"type": "command", "command": "false"}}
    project.write({"gate.yaml": config, "cases/a.json": json.dumps(REFUND | {"file_upload": {"file_path": "id.jpg"}})})
    result = project.run()
    assert result.code == 2
    assert "file_upload" in result.stderr


@needs_shared
def test_ibms_examples_load(tmp_path):
    with (SHARED / "corpus/INDEX.tsv").open() as index:
        rows = [row for row in csv.DictReader(index, delimiter="\t") if row["format"] == "wxo-adk"]
    assert rows
    for row in rows:
        data = (SHARED / "corpus" / row["path"]).read_bytes()
        if row["valid"] == "no":
            assert "tests nothing" in refusal(tmp_path, data, "a.json")
            continue
        (case,) = read(tmp_path, data, "a.json")
        details = json.loads(data)["goal_details"]
        calls = [(detail["tool_name"], detail["args"]) for detail in details if detail["type"] == "tool_call"]
        assert why(case.checks[0], *calls) == ""
        assert why(case.checks[0], *calls[1:]) != ""
