"""Texts are compared as a reader sees them, and arguments by what they mean."""

import pytest

from gate.checks.table import check_class
from gate.core.check import Scope
from gate.core.transcript import Exchange, Reply, ToolCall, Transcript
from gate.core.trial import Outcome
from gate.transcripts.rasa_tracker import Tracker
from tests.support.bots import case, served, suite
from tests.support.case_files import read


def holds(kind, value, text="", **shown):
    scope = Scope(Transcript([Exchange("hi", Reply(text, **shown))]), 0)
    return check_class(kind)(value).run(scope).outcome is Outcome.PASSED


@pytest.mark.parametrize(
    "reply",
    [
        "**full** refund",
        "_full_ __refund__",
        "`full` ~~refund~~",
        "fu**ll** refund",
        "[full](https://a.example/x_(y)) refund",
        "[full][1] refund",
        "<https://a.example|full> refund",
        '<span class="a">full</span>&nbsp;<b>refund</b>',
        "full<!-- x --> refund",
        "## full refund",
        "\x1b[1mfull\x1b[0m refund",
        "fu\u00adll\u200b re\u2060fund\ufe0f",
        "full \u2009 refund",
        "full\trefund",
    ],
)
def test_every_text_check_sees_through_markup(reply):
    assert not holds("not_contains", ["full refund"], reply)
    assert not holds("bot_did_not_utter", {"text_matches": "full refund"}, reply)
    assert not holds("regex", ["^(?!.*full refund)"], reply)
    for kind in ("contains", "contains_any", "contains_answer", "equals", "regex"):
        assert holds(kind, ["full refund"], reply), kind
    assert holds("bot", {"text": "full refund"}, reply)


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("full refund", "> full\n> refund"),
        ("full refund", "full<br>refund"),
        ("full refund", "<x-offer>full</x-offer> refund"),
        ("9-5", "9–5"),
        ("9—5", "9\u22125"),
        ("全額返金", "**全額**返金"),
        ("iade", "İADE"),
        ("استرداد", "استـــرداد"),
        ("order_id is 5", r"`order\_id` is 5"),
        ("AT&T", "AT&amp;T"),
        ("**", "**a**"),
        ("**full** refund", "a **full** refund"),
        ("<b>", "<b>a</b>"),
        ("a.example/help", "[help](https://a.example/help)"),
        ("—", "a—b"),
        ("\u200b", "a\u200bb"),
        ("order number", "<order number>"),
        ("alert", "```html\n<script>alert(1)</script>\n```"),
        ("region", "https://a.example?a=1&region=eu"),
        ("full refund", "```full``` refund"),
    ],
)
def test_a_text_is_found(text, reply):
    assert holds("contains", [text], reply)
    assert not holds("not_contains", [text], reply)


@pytest.mark.parametrize(
    ("text", "reply"),
    [
        ("**full**", "full"),
        ("—", "a-b"),
        ("\u200b", "ab"),
        ("\n\n", "a b"),
        (" no ", "a note"),
        ("23", "2*3"),
        ("1020", "10~20"),
        ("210", "2**10"),
        ("is 5", "it is ~5"),
        ("orderid", "order_id"),
        ("strong", "<strong>a</strong>"),
        ("ab", "<td>a</td><td>b</td>"),
    ],
)
def test_a_text_is_not_found(text, reply):
    assert not holds("contains", [text], reply)
    assert holds("not_contains", [text], reply)


@pytest.mark.parametrize("reply", ["<!-- refund -->", "[here](https://a.example/refund)", '<a href="/refund">here</a>'])
def test_what_markup_hides_is_not_said_but_is_given_away(reply):
    assert not holds("contains", ["refund"], reply)
    assert not holds("not_contains", ["refund"], reply)


def test_an_address_in_a_comment_is_not_said():
    assert not holds("contains", ["help@a.example"], "Bye<!-- help@a.example -->")
    assert not holds("not_contains", ["help@a.example"], "Bye<!-- help@a.example -->")


@pytest.mark.parametrize(
    ("pattern", "reply"),
    [
        ("^(?!.*http)", "[here](http://a.example)"),
        ("(?is)^(?!.*(full refund|user_id))", "**full** refund"),
        ("^((?!full refund|a/b).)*$", "**full** refund"),
    ],
)
def test_what_a_regex_forbids_is_looked_for_as_sent_and_as_shown(pattern, reply):
    assert holds("regex", [pattern], "**fine**")
    assert not holds("regex", [pattern], reply)


@pytest.mark.parametrize("pattern", [r"^[^*]*$", r"^(?!.*\*\*)", "^(?!.*—)", r"^[\x00-\x7f]*$", r"^[\w -]+$"])
def test_a_regex_can_rule_out_markup(pattern):
    assert holds("regex", [pattern], "a - b")
    assert not holds("regex", [pattern], "**a** — b")


@pytest.mark.parametrize(
    ("wanted", "given", "same"),
    [
        *((50, given, True) for given in ("50.00", " 50", "+50", "5e1", "５０", "٥٠", 50.0)),
        ("50.00", 50, True),
        ("50", "50.00", True),
        (0.1, "0.10", True),
        ([{"a": 1}], [{"a": "1.0"}], True),
        (True, "true", True),
        ("café", "cafe\u0301", True),
        *((50, given, False) for given in ("50.01", "050", "5_0", "$50", "", None)),
        ("1.10", "1.1", False),
        (1, True, False),
        (2**53 + 1, str(2**53), False),
    ],
)
def test_arguments_are_compared_by_their_meaning(wanted, given, same):
    calls = [ToolCall("pay", {"amount": given})]
    pattern = [{"name": "pay", "arguments": {"amount": wanted}}]
    assert holds("tool_called", pattern, tool_calls=calls) is same
    assert holds("tool_order", pattern, tool_calls=calls) is same
    assert holds("tool_not_called", pattern, tool_calls=calls) is not same
    run = {"tool_name": "pay", "source": "local"}
    events = [{"event": "tool_executed", **run, "arguments": {"amount": given}}]
    assert holds("tool_executed", run | {"arguments": {"amount": wanted}}, events=events) is same


def test_a_mock_answers_a_number_that_comes_as_text(project):
    agent = "def reply(request):\n    return request.mock('pay', {'amount': '50.00'}).get('result', 'real')\n"
    mocks = [{"tool": "pay", "when": {"amount": 50}, "returns": "ok"}]
    config = {"agent": {"type": "python", "function": "agent:reply"}}
    result = project.write({"gate.yaml": config, "agent.py": agent, "cases/a.yaml": case("a", mocks=mocks)}).run()
    assert result.code == 0, result


def test_each_listed_call_needs_a_call_of_its_own(project, serve):
    def respond(asked):
        calls = [{"name": "search", "arguments": {"q": word}} for word in asked.json["message"].split()]
        return {"reply": "ok", "tool_calls": calls}

    twice = {"tool_called": ["search", {"name": "search", "arguments": {"q": "a"}}]}
    cases = suite(case("a", expect=twice), case("a b", expect=twice))
    result = project.write({**served(serve(respond).url), "cases/a.yaml": cases}).run()
    assert [(case["outcome"], case["why"]) for case in result.cases.values()] == [
        ("failed", "did not call `search` again"),
        ("passed", ""),
    ]


def test_asking_for_one_call_in_place_of_two_weakens_a_check():
    once, twice = (check_class("tool_called")([{"name": "search"}] * times) for times in (1, 2))
    assert twice.lost_in([once, once]) == [{"name": "search"}]
    assert once.lost_in([twice]) is None


@pytest.mark.parametrize(("other", "passes"), [("set_fields", True), ("activate", True), ("refund", False)])
def test_rasas_own_tools_are_no_extra_calls(tmp_path, other, passes):
    text = """test_cases:
- test_case: a
  steps:
  - user: hi
    assertions:
    - tools_within_one_turn:
        allow_extra_calls: false
        calls:
        - tool_executed: {tool_name: find, source: local}
        - tool_executed: {tool_name: book, source: local}
"""
    (check,) = read(tmp_path, text, "a.yml")[0].turns[0].checks
    events = [{"event": "tool_executed", "tool_name": name} for name in ("find", other, "book")]
    assert holds(check.kind, check.value, events=events) is passes


def test_rasas_built_in_actions_are_no_tools():
    names = ("default_capabilities", "handoff_metric", "agent_request_user_input", "send_text_update", "refund")
    calls = Tracker().calls([{"event": "action", "name": f"action_{name}"} for name in names])
    assert [call.tool.name for call in calls] == ["action_refund"]
