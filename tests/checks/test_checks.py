from tests.support.bots import case, served, suite

REPLY = {
    "reply": "Straße 5 opens at 9:30.\n",
    "intent": "hours",
    "tool_calls": [
        {"name": "find", "arguments": {"id": "7", "near": {"city": "Ulm", "km": 2}, "open": True}},
        {"function": {"name": "book", "arguments": '{"seats": 2}'}},
    ],
}
HOLD = [
    {"contains": ["STRASSE", "9:30"]},
    {"contains": "opens\u00a0at"},
    {"contains_any": ["closed", "opens"]},
    {"not_contains": ["closed"]},
    {"equals": "Straße 5 opens at 9:30."},
    {"regex": [r"\d:\d\d", "(?i)^stra"]},
    {"intent": ["greeting", "hours"]},
    {"tool_called": ["find", {"name": "book", "arguments": {"seats": 2}}]},
    {"tool_called": {"name": "find", "arguments": {"id": 7, "near": {"km": 2.0}}}},
    {"tool_not_called": ["refund", {"name": "book", "arguments": {"seats": 3}}]},
    {"tool_order": ["find", "book"]},
    {"max_latency_ms": 60_000},
]
FAIL = [
    {"contains": ["opens", "closed"]},
    {"contains_any": ["closed", "shut"]},
    {"not_contains": ["closed", "OPENS"]},
    {"equals": "straße 5 opens at 9:30."},
    {"regex": "^stra"},
    {"intent": "greeting"},
    {"tool_called": ["find", "refund"]},
    {"tool_called": {"name": "find", "arguments": {"open": 1}}},
    {"tool_not_called": "book"},
    {"tool_order": ["book", "find"]},
    {"tool_order": ["find", "book", "find"]},
    {"max_latency_ms": 0.001},
]


def test_every_check_can_hold_and_can_fail(project, serve):
    cases = [case(str(check), "hi", check) for check in HOLD + FAIL]
    result = project.write({**served(serve(lambda _: REPLY).url), "cases/a.yaml": suite(*cases)}).run()
    assert {name: case["outcome"] for name, case in result.cases.items()} == {
        str(check): "passed" if check in HOLD else "failed" for check in HOLD + FAIL
    }
    assert result.cases[str({"tool_order": ["book", "find"]})]["why"] == "called `find` before `book`"


def test_a_turns_checks_see_that_turn_and_the_score_is_the_share_that_held(project, serve):
    server = serve(lambda asked: {"reply": asked.json["message"], "tool_calls": [asked.json["message"]]})
    turns = [
        {"user": "one", "expect": {"tool_not_called": "two"}},
        {"user": "two", "expect": [{"contains": "one"}, {"contains": "two"}]},
    ]
    whole = {"contains": ["one", "two"], "tool_order": ["one", "two"]}
    result = project.write({**served(server.url), "cases/a.yaml": {"turns": turns, "expect": whole}}).run()
    assert (result.cases["a"]["outcome"], result.cases["a"]["score"]) == ("failed", 0.8)


def test_what_was_not_shown_or_cannot_be_evaluated_is_an_error(project, serve):
    cases = suite(
        case("tools", expect={"tool_not_called": "refund"}),
        case("intent", expect={"intent": "hours"}),
        case("slow regex", expect={"regex": r"^(a|aa)+\1$"}),
    )
    result = project.write({**served(serve(lambda _: {"reply": "a" * 80 + "!"}).url), "cases/a.yaml": cases}).run()
    assert (result.code, {case["outcome"] for case in result.run["cases"]}) == (3, {"error"})
    assert '"tool_calls"' in result.cases["tools"]["why"]
    assert "limit of 1 s" in result.cases["slow regex"]["why"]
