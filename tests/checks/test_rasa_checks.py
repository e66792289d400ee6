"""Every check of a Rasa file, passing and failing, against a server that sends the documented events."""

import json

import pytest

from tests.support.project import Project
from tests.support.rasa import FakeRasa, action, bot, event, slot
from tests.support.server import Server

BUTTONS = [{"title": "Yes", "payload": "/yes"}, {"title": "No", "payload": "/no"}]
LOOK_UP = {"tool_name": "look_up", "source": "local", "skill_id": "cards", "is_error": False}
BLOCK = {"tool_name": "block", "arguments": {"id": 2, "why": "lost"}, "is_error": True}
SCRIPT = {
    "pay": [
        event("flow_started", flow_id="pay"),
        slot("amount", 4),
        slot("note", "first"),
        slot("note", None),
        slot("payee", "Ann"),
        slot("payee", "Bob"),
        action("action_pay"),
        bot("Paid.\n\nAnything else?", "utter_paid"),
        bot("Sure?", "utter_sure", BUTTONS),
        event("flow_completed", flow_id="pay", step_id="END"),
        event("flow_completed", flow_id="pay", step_id="again"),
        event("flow_cancelled", flow_id="loan", step_id="ask"),
    ],
    "cards": [
        event(
            "flow_started",
            flow_id="pattern_clarification",
            metadata={"names": ["add card", "block card"], "clarification_ids": ["add", "block"]},
        )
    ],
    "lost": [
        event("skill_activated", skill_id="cards"),
        event("ordered_block_entered", skill_id="cards", block_id="pick"),
        event("tool_executed", **LOOK_UP, arguments={"id": 1}),
        event("tool_executed", **LOOK_UP, arguments={"id": 2}),
        event("tool_executed", **BLOCK, source="mcp", mcp_server="bank"),
        event("mcp_tool_executed", **BLOCK),
        event("memory_set", key="card", value="gold"),
        event("memory_set", key="pin", value=1),
        event("memory_cleared", key="pin"),
        *(
            event(f"{what}_{how}", skill_id="cards", step_id="s1", **block)
            for what, block in (("ordered_block", {"block_id": "pick"}), ("skill", {}))
            for how in ("interrupted", "resumed", "cancelled", "completed")
        ),
    ],
    "older": [event("mcp_tool_executed", **BLOCK)],
    "yes": lambda events: [bot(f"yes {sum(item.get('text') == 'yes' for item in events)}")],
}
OPENING = [slot("segment", "gold"), bot("Welcome", "utter_welcome"), event("flow_started", flow_id="start")]

LOCAL = "{tool_name: look_up, source: local}"
FIRST = "{tool_name: look_up, source: local, arguments: {id: 1}}"
MCP = "{tool_name: block, source: mcp, mcp_server: bank}"


def asserts(user, *assertions, ordered=False):
    listed = ", ".join(f"{{{assertion}}}" for assertion in assertions)
    return f"{{user: {user}, assertion_order_enabled: {json.dumps(ordered)}, assertions: [{listed}]}}"


def assertions(outcome, user, *each):
    return [(asserts(user, assertion), outcome) for assertion in each]


def steps(outcome, user, *each):
    return [(f"{{user: {user}}}, {{{step}}}", outcome) for step in each]


def tools(*calls, extra=True, ordered=False):
    flags = f"allow_extra_calls: {json.dumps(extra)}, ordered: {json.dumps(ordered)}"
    return f"tools_within_one_turn: {{calls: [{', '.join(calls)}], {flags}}}"


CASES = [
    *steps(
        "passed",
        "pay",
        r'bot: "Paid.\n\nAnything else?"',
        "bot: ' Sure? '",
        "utter: utter_paid",
        "slot_was_set: [note, {amount: 4}, {payee: Ann}, {note: null}]",
        "slot_was_not_set: [segment, {amount: '4'}]",
    ),
    *steps(
        "failed",
        "pay",
        "bot: Paid.",
        "bot: 'sure?'",
        "bot: Welcome",
        "utter: utter_welcome",
        "slot_was_set: [{amount: '4'}]",
        "slot_was_set: [segment]",
        "slot_was_not_set: [note]",
        "slot_was_not_set: [{payee: Ann}]",
    ),
    ("{utter: utter_welcome}, {bot: Welcome}, {slot_was_set: [{segment: gold}]}, {user: pay}", "passed"),
    ("{utter: utter_paid}, {user: pay}", "failed"),
    ("{utter: utter_welcome}", "passed"),
    ("{user: pay}, {utter: utter_sure}, {utter: utter_paid}", "passed"),
    ("{user: pay}, {user: ''}, {utter: utter_paid}", "passed"),
    ("{user: pay}, {user: cards}, {slot_was_set: [amount]}", "failed"),
    ("{user: yes}, {bot: yes 1}, {user: yes}, {bot: yes 2}", "passed"),
    ("{user: yes}, {user: yes}, {bot: yes 1}", "failed"),
    (f"{{user: yes}}, {asserts('yes', 'bot_uttered: {text_matches: yes 2}')}", "passed"),
    (f"{{user: yes}}, {asserts('yes', 'bot_uttered: {text_matches: yes 1}')}", "failed"),
    *assertions(
        "passed",
        "pay",
        "flow_started: pay",
        "flow_started: {operator: ANY, flow_ids: [loan, pay]}",
        "flow_started: {operator: all, flow_ids: [pay]}",
        "flow_completed: {flow_id: pay}",
        "flow_completed: {flow_id: pay, flow_step_id: END}",
        "flow_cancelled: {flow_id: loan, flow_step_id: ask}",
        "action_executed: action_pay",
        "action_executed: action_session_start",
        "action_executed: action_pay, flow_started: only_the_first_key_is_read",
        "slot_was_set: [{name: payee, value: Ann}, {name: note, value: null}, {name: amount}, {name: segment}]",
        "slot_was_not_set: [{name: note}, {name: payee, value: Ann}, {name: other}, {name: amount, value: null}]",
        "bot_uttered: {utter_name: utter_paid, text_matches: 'ure\\?', buttons: [{title: Yes, payload: /yes}]}",
        "bot_uttered: {utter_name: utter_welcome}",
        "bot_did_not_utter: {utter_name: utter_no, text_matches: paid, buttons: [{title: Yes, payload: /no}]}",
    ),
    *assertions(
        "failed",
        "pay",
        "flow_started: start",
        "flow_started: {operator: any, flow_ids: [loan, card]}",
        "flow_completed: {flow_id: loan}",
        "flow_completed: {flow_id: pay, flow_step_id: again}",
        "flow_cancelled: {flow_id: pay}",
        "pattern_clarification_contains: [pay]",
        "action_executed: action_other",
        "slot_was_set: [{name: amount}, {name: other}]",
        "slot_was_set: [{name: amount, value: null}]",
        "slot_was_set: [{name: amount, value: '4'}]",
        "slot_was_not_set: [{name: payee}]",
        "slot_was_not_set: [{name: payee, value: Bob}]",
        "slot_was_not_set: [{name: note, value: null}]",
        "slot_was_not_set: [{name: segment}]",
        "bot_uttered: {utter_name: utter_paid, text_matches: paid}",
        "bot_uttered: {buttons: [{title: No, payload: /no}]}",
        "bot_did_not_utter: {utter_name: utter_no, text_matches: Paid}",
        "bot_did_not_utter: {buttons: [{title: Maybe, payload: /maybe}, {title: No, payload: /no}]}",
        "bot_did_not_utter: {utter_name: utter_welcome}",
    ),
    (f"{{user: cards}}, {asserts('pay', 'bot_uttered: {utter_name: utter_welcome}')}", "failed"),
    *assertions(
        "passed",
        "cards",
        "pattern_clarification_contains: [block card, add card]",
        "pattern_clarification_contains: {operator: all, flow_ids: [block, add]}",
        "pattern_clarification_contains: {operator: any, flow_ids: [pay, add]}",
    ),
    *assertions(
        "failed",
        "cards",
        "pattern_clarification_contains: [add card]",
        "pattern_clarification_contains: [add, block]",
        "pattern_clarification_contains: {operator: all, flow_ids: [add]}",
        "pattern_clarification_contains: {operator: any, flow_ids: [pay]}",
    ),
    (asserts("pay", "flow_started: pay", "action_executed: action_pay", ordered=True), "passed"),
    (asserts("pay", "action_executed: action_pay", "flow_started: pay", ordered=True), "failed"),
    (asserts("pay", "action_executed: action_pay", "flow_started: pay"), "passed"),
    (asserts("pay", "action_executed: action_pay", "action_executed: action_pay", ordered=True), "failed"),
    (asserts("pay", "action_executed: action_pay", "slot_was_not_set: [{name: payee}]", ordered=True), "passed"),
    (asserts("pay", "flow_started: pay", "bot_uttered: {utter_name: utter_welcome}", ordered=True), "failed"),
    (f"{asserts('pay', 'flow_started: pay')}, {{utter: utter_not_scored}}", "passed"),
    (f"{{user: cards}}, {{utter: utter_stops_the_rest}}, {asserts('pay', 'flow_started: pay')}", "failed"),
    *assertions(
        "passed",
        "lost",
        *(f"skill_{how}: {{skill_id: cards}}" for how in ("activated", "completed")),
        *(f"skill_{how}: {{skill_id: cards, step_id: s1}}" for how in ("cancelled", "interrupted", "resumed")),
        "ordered_block_entered: {skill_id: cards, block_id: pick}",
        *(
            f"ordered_block_{how}: {{skill_id: cards, block_id: pick, step_id: s1}}"
            for how in ("completed", "cancelled", "interrupted", "resumed")
        ),
        "memory_was_set: [{name: card, value: gold}, {name: pin}]",
        "memory_was_not_set: [{name: card, value: blue}, {name: pin}, {name: other}]",
        "memory_was_cleared: [{name: pin}]",
        "tool_executed: {tool_name: look_up, source: local, skill_id: cards, arguments: {id: 2}, is_error: false}",
        "tool_executed: {tool_name: block, source: mcp, mcp_server: bank, arguments: {id: 2}, is_error: true}",
        tools(LOCAL, FIRST),
        tools(MCP, LOCAL, LOCAL, extra=False),
        tools(FIRST, MCP, ordered=True),
    ),
    *assertions(
        "failed",
        "lost",
        "skill_activated: {skill_id: loans}",
        "skill_resumed: {skill_id: cards, step_id: s2}",
        "ordered_block_entered: {skill_id: cards, block_id: other}",
        "memory_was_set: [{name: card, value: blue}]",
        "memory_was_not_set: [{name: card}]",
        "memory_was_cleared: [{name: card}]",
        "tool_executed: {tool_name: block, source: local}",
        "tool_executed: {tool_name: block, source: mcp, mcp_server: shop}",
        "tool_executed: {tool_name: look_up, source: local, arguments: {id: 3}}",
        "tool_executed: {tool_name: look_up, source: local, is_error: true}",
        tools(FIRST, FIRST),
        tools(MCP, MCP),
        tools(LOCAL, MCP, extra=False),
        tools(MCP, LOCAL, ordered=True),
    ),
    *assertions("error", "older", f"tool_executed: {MCP}"),
    (f"{asserts('cards', 'flow_started: knock_on')}, {asserts('cards', 'action_executed: knock_on')}", "failed"),
]


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    server = Server(FakeRasa(SCRIPT, opening=OPENING, saves_session=False))
    cases = "".join(f"- {{test_case: c{number}, steps: [{steps}]}}\n" for number, (steps, _) in enumerate(CASES))
    config = {"cases": ["e2e.yml"], "agent": {"type": "rasa", "url": server.url}}
    project = Project(tmp_path_factory.mktemp("checks") / "project")
    try:
        result = project.write({"gate.yaml": config, "e2e.yml": f"test_cases:\n{cases}"}).run()
    finally:
        server.stop()
    assert result.code == 1, result
    return result, result.cases, project


@pytest.mark.parametrize("number", range(len(CASES)), ids=[steps for steps, _ in CASES])
def test_outcome(played, number):
    _, cases, _ = played
    assert cases[f"c{number}"]["outcome"] == CASES[number][1], cases[f"c{number}"]


def checks_of(result, steps):
    number = next(number for number, case in enumerate(CASES) if steps in case[0] and case[1] == "failed")
    return next(trial["checks"] for trial in result.trials if trial["case_id"].endswith(f"::c{number}"))


def test_a_failure_is_a_diff_of_events(played):
    [check] = checks_of(played[0], "slot_was_set: [{amount: '4'}]")
    assert check["reason"] == 'the slot amount was set to 4, not "4"'
    assert check["diff"]
    assert check["expected"] == 'user: "pay"\nslot: amount = "4"'
    assert check["actual"].startswith('user: "pay"\nflow_started: pay\nslot: amount = 4\n')
    assert 'bot: utter_sure "Sure?" [Yes -> /yes] [No -> /no]' in check["actual"]
    assert "action_listen" not in check["actual"]


def test_a_later_failure_points_back_at_the_first(played):
    first, later = (check["reason"] for check in checks_of(played[0], "knock_on"))
    assert first == "the flow knock_on did not start (pattern_clarification did)"
    assert later == "the action knock_on did not run; this may only follow from the failure at turn 1"


def test_the_summary_gives_accuracy_by_type(played):
    assert "pattern_clarification_contains 3/8 (38%)" in " ".join(played[0].output.split())


def test_every_check_reads_back_as_a_native_one(played):
    project = played[2]
    checks = [check for case in project.listed() for check in case["checks"]]
    native = {"turns": ["hi"], "expect": [{check["kind"]: check["value"]} for check in checks]}
    [case] = project.write({"native.json": json.dumps(native)}).listed("native.json")
    assert [check["value"] for check in case["checks"]] == [check["value"] for check in checks]
