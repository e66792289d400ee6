"""The eval sets of Google's Agent Development Kit."""

import json
import re

import pytest

from tests.support.bots import served
from tests.support.case_files import checks, judged, meaning, read, refusal
from tests.support.puppet import says


def content(text):
    return {"parts": [{"text": text, "function_call": None, "thought": None}], "role": None}


CALLS = [{"name": "find", "args": {"id": "1"}}, {"name": "find", "args": {"id": "4"}}, {"name": "cancel", "args": {}}]
EVENTS = [{"author": "shop", "content": {"parts": [{"function_call": call}]}} for call in CALLS]


def eval_set(steps, **more):
    turns = [
        {"user_content": content("Hi"), "final_response": {"parts": [{"text": None}]}, "intermediate_data": None},
        {
            "user_content": content("Cancel mine"),
            "final_response": content("I cancelled 4\n"),
            "intermediate_data": steps,
        },
    ]
    case = {"eval_id": "cancels", "conversation": turns, "session_input": {"app_name": "a", "state": {"user": 7}}}
    return {"eval_set_id": "shop", "name": None, "eval_cases": [case | more], "creation_timestamp": 1.5}


OLD_TURNS = [
    {"query": "Hi", "expected_tool_use": [], "reference": ""},
    {
        "query": "Cancel mine",
        "expected_tool_use": [{"tool_name": call["name"], "tool_input": call["args"]} for call in CALLS],
        "reference": "I cancelled 4",
    },
]
NEW = json.dumps(eval_set({"tool_uses": CALLS, "intermediate_responses": []}), indent=2)
FORMS = {
    "events": json.dumps(eval_set({"invocation_events": EVENTS})),
    "camel case": re.sub(r"_([a-z])", lambda found: found[1].upper(), NEW),
    "older": json.dumps([{"name": "cancels", "data": OLD_TURNS, "initial_session": {"state": {"user": 7}}}]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_its_turns_calls_and_replies(tmp_path, form):
    (case,) = read(tmp_path, NEW, "a.evalset.json")
    assert (case.name, [turn.user for turn in case.turns], case.variables) == (
        "cancels",
        ["Hi", "Cancel mine"],
        {"user": 7},
    )
    wanted = [
        {"name": "find", "arguments": {"id": "1"}},
        {"name": "find", "arguments": {"id": "4"}},
        {"name": "cancel"},
    ]
    assert checks(case) == [
        (1, "tool_called", wanted),
        (1, "tool_order", [{"name": "find"}, {"name": "cancel"}]),
        (1, "semantic", judged("I cancelled 4")),
    ]
    assert meaning(read(tmp_path, FORMS[form], "a.evalset.json")) == meaning([case])


def test_an_older_list_of_turns_is_one_conversation_with_its_mocks(tmp_path):
    mocked = {
        "query": "Roll",
        "expected_tool_use": [{"tool_name": "roll", "tool_input": {"sides": 6}, "mock_tool_output": 4}],
    }
    (case,) = read(tmp_path, json.dumps([*OLD_TURNS, mocked]), "orders.test.json")
    assert (case.name, len(case.turns)) == ("orders", 3)
    assert [(mock.tool, mock.when, mock.returns) for mock in case.mocks] == [("roll", {"sides": 6}, 4)]


def test_a_scenario_is_played_by_a_simulated_user_and_rubrics_are_criteria(tmp_path):
    scenario = {"starting_prompt": "Hello", "conversation_plan": "Ask to cancel an order."}
    rubrics = [{"rubric_id": "a", "rubric_content": {"text_property": "Asks which order"}}]
    data = eval_set(None, conversation=None, conversation_scenario=scenario, rubrics=rubrics)
    (case,) = read(tmp_path, json.dumps(data), "a.json")
    assert (case.turns[0].user, case.script, case.rubric.criteria[0].text) == (*scenario.values(), "Asks which order")


def test_cases_with_nothing_to_check_are_skipped_with_one_warning_and_the_config_is_passed_over(project, serve):
    def one(name, part, **more):
        return {"eval_id": name, "conversation": [{"user_content": {"parts": [part]}, **more}]}

    finds = {"intermediate_data": {"tool_uses": CALLS[:1]}}
    cases = [one("a", {"text": "Hi"}), one("b", {"text": "Ho"}), one("c", {"text": "Find"}, **finds)]
    cases.append(one("photo", {"inline_data": {"mime_type": "image/png", "data": "AAAA"}}, **finds))
    project.write(served(serve(lambda _: says("ok", ("find", {"id": 1}, None))).url))
    project.write({"cases/a.evalset.json": json.dumps({"eval_cases": cases})})
    result = project.write({"cases/test_config.json": '{"criteria": {"response_match_score": 0.8}}'}).run()
    assert (result.code, list(result.cases)) == (0, ["c"]), result
    off, skipped = result.run["warnings"]
    assert '"photo" has a message that is not text' in off
    assert re.match(r'2 cases expect nothing and are skipped: .*"a", .*"b"\. Give each a "final_response"', skipped)
    assert [it["name"] for it in project.listed() if it["skipped"]] == ["a", "b"]


def test_a_mistake_is_named_with_its_line(tmp_path):
    broken = NEW.replace('"name": "cancel"', '"nmae": "cancel"')
    line = broken[: broken.index('"nmae"')].count("\n")
    assert f'a.json:{line}:15: "name" is missing' in refusal(tmp_path, broken, "a.json")
    assert "a.json:1:2: holds no case" in refusal(tmp_path, '{"eval_cases": []}', "a.json")
