"""Mocks that the agent never hears of."""

import json

import pytest

from tests.support.model import Says, refusal
from tests.support.server import Response, sse

APIS = [
    {"api": "chat"},
    {"api": "anthropic"},
    {"api": "gemini"},
    *({"api": "responses", "keeps": way} for way in ("items", "references", "previous_response_id", "conversation")),
]
FIND, REFUND = ("find_order", {"id": "A-1"}), ("refund", {"id": "A-1"})
MOCKS = [{"tool": "refund", "returns": "mock refund"}]
SERVER = {"type": "http", "start": "python agent.py", "url": "http://127.0.0.1:{{port}}/", "proxy": True}
ROUNDS = {
    "alone": [[REFUND]],
    "after a real call": [[FIND], [REFUND]],
    "before a real call": [[REFUND], [FIND]],
    "first of two at once": [[REFUND, FIND]],
    "last of two at once": [[FIND, REFUND]],
}


def calling(*rounds):
    """Makes these rounds of calls in each turn that asks for a refund, and always ends with the same word."""

    def script(seen):
        due = [calls for calls in rounds if seen.user == "refund" and calls[0][0] not in seen.results]
        return Says(tools=due[0]) if due else "Done."

    return script


def refund_case(name="a", turns=("refund",), **more):
    return {"name": name, "turns": list(turns), "mocks": MOCKS, "expect": {"tool_called": "refund"}, **more}


def calls_of(trial):
    replies = [exchange["reply"] for exchange in trial["transcript"]["exchanges"]]
    return [(call["name"], call["result"], call["mocked"]) for reply in replies for call in reply["tool_calls"]]


@pytest.mark.parametrize("variables", APIS, ids=lambda variables: variables.get("keeps", variables["api"]))
@pytest.mark.parametrize("rounds", ROUNDS.values(), ids=ROUNDS)
def test_the_model_sees_the_whole_conversation_and_the_agent_never_sees_the_call(shop, variables, rounds):
    turns = ["hello", "refund", "refund", "thanks"]
    result = shop.play(calling(*rounds), [refund_case(turns=turns, variables=variables)])

    assert result.code == 0, result
    names = [name for calls in rounds for name, _ in calls]
    assert shop.logged("ran") == [name for name in names if name != "refund"] * 2
    assert "refund" not in json.dumps(shop.logged("saw"))
    results = {"refund": "mock refund", "find_order": "real find_order"}
    assert calls_of(result.trials[0]) == [(name, results[name], name == "refund") for name in names] * 2
    steps = [
        step
        for calls in rounds
        for step in (*(("call", name) for name, _ in calls), *(("result", name, results[name]) for name, _ in calls))
    ]
    expected = [it for turn in turns for it in (("user", turn), *steps * (turn == "refund"), ("said", "Done."))]
    assert shop.model.seen[-1].steps == expected[:-1]
    assert result.run["spend"]["agent"]["input_tokens"] == 100 * len(shop.model.seen)


STREAMING = """
import openai

client = openai.OpenAI(max_retries=0)

def reply(request):
    history = histories.setdefault(request["conversation_id"], [])
    history.append({"role": "user", "content": request["message"]})
    while request["variables"]["api"] == "chat":
        with client.chat.completions.stream(model="gpt-4o", messages=history) as stream:
            message = stream.get_final_completion().choices[0].message
        history.append(message.model_dump(include={"role", "content", "tool_calls"}, exclude_none=True))
        if not message.tool_calls:
            return message.content
        for call in message.tool_calls:
            history.append({"role": "tool", "tool_call_id": call.id, "content": run(call.function.name)})
    while True:
        with client.responses.stream(model="gpt-4o", input=history) as stream:
            text = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
            output = stream.get_final_response().output
        history += [item.model_dump(exclude_none=True) for item in output]
        if text:
            return text
        history += [{"type": "function_call_output", "call_id": it.call_id, "output": run(it.name)} for it in output]
"""


def test_a_streaming_agent_on_the_real_openai_client(shop):
    expect = {"tool_order": ["refund", "find_order"], "equals": "Done."}
    cases = [refund_case(api, variables={"api": api}, expect=expect) for api in ("chat", "responses")]
    result = shop.play(calling([REFUND, FIND]), cases, STREAMING, limits={"concurrency": 1})
    assert result.code == 0, result
    assert shop.logged("ran") == ["find_order"] * 2
    assert shop.model.seen[-1].results == {"refund": "mock refund", "find_order": "real find_order"}
    assert result.run["spend"]["agent"]["input_tokens"] == 400


def test_words_streamed_beside_a_mocked_call_neither_pass_nor_fail_a_check(shop):
    checks = {
        "forbidden": {"not_contains": "free bike"},
        "demanded": {"contains": ["free bike", "Done"]},
        "never said": {"contains": ["free bike", "helmet"]},
        "unrelated": {"not_contains": "helmet"},
    }
    cases = [refund_case(name, variables={"api": "chat"}, expect=expect) for name, expect in checks.items()]
    result = shop.play(lambda seen: "Done." if seen.results else Says("A free bike!", [REFUND]), cases, STREAMING)
    assert [result.cases[name]["outcome"] for name in checks] == ["error", "error", "failed", "passed"]
    assert '"A free bike!" beside a mocked call' in result.cases["forbidden"]["why"]


def test_a_rule_with_when_leaves_other_calls_real_and_an_error_reaches_the_model(shop):
    script = calling([("refund", {"id": "B-2"})], [FIND])
    mocks = [{"tool": "refund", "when": {"id": "A-1"}, "returns": "x"}, {"tool": "find_order", "error": "timeout"}]
    assert shop.play(script, [refund_case(mocks=mocks)]).code == 0
    assert shop.model.seen[-1].results == {"refund": "real refund", "find_order": '{"error": "timeout"}'}


def test_mock_all_goes_by_no_name_and_spares_never_mock(shop):
    agent = SERVER | {"proxy": {"never_mock": ["find_order"]}}
    script = calling([("transfer_to_savings", {}), FIND], [REFUND])
    assert shop.play(script, [refund_case(mocks=[], mock_all=True)], agent=agent).code == 0
    assert shop.logged("ran") == ["find_order"]


def test_what_the_agent_reports_wins_and_nothing_counts_twice(shop):
    code = """
inner = reply
def reply(request):
    calls = [{"name": "find_order", "arguments": {"id": "A-1"}, "result": "its own"}]
    return {"reply": inner(request), "tool_calls": calls, "usage": {"input_tokens": 7, "output_tokens": 3}, "cost": 1}
"""
    result = shop.play(calling([FIND], [REFUND]), [refund_case()], code, prices={"gpt-4o": {"input": 1e3, "output": 0}})
    assert calls_of(result.trials[0]) == [("find_order", "its own", False), ("refund", "mock refund", True)]
    spent = result.run["spend"]["agent"]  # the agent's figures, and the round that was hidden from it
    assert (spent["input_tokens"], spent["calls"], spent["known_cost"]) == (107, 3, pytest.approx(1.1))


def test_a_retry_goes_on_after_the_mocked_call(shop):
    answers = iter([Says(tools=[REFUND]), refusal(503, "busy"), "Done."])
    code = """
once = post
def post(*arguments):
    try: return once(*arguments)
    except OSError: return once(*arguments)
"""
    result = shop.play(lambda _: next(answers), [refund_case()], code)
    assert (result.code, [calls_of(trial) for trial in result.trials]) == (0, [[("refund", "mock refund", True)]])
    assert shop.model.seen[-1].results == {"refund": "mock refund"}


def test_a_forced_tool_is_not_forced_again(shop):
    variables = {"tool_choice": "required"}
    script = lambda seen: Says(tools=[REFUND]) if seen.body["tool_choice"] == "required" else "Done."  # noqa: E731
    assert shop.play(script, [refund_case(variables=variables)]).code == 0


def test_a_greeting_proves_the_proxy_and_costs_nothing(shop):
    assert shop.play(calling([REFUND]), [refund_case("a"), refund_case("b")]).code == 0
    assert [answer["id"] for answer in shop.logged("saw")].count("chatcmpl-gate") == 1
    assert {seen.user for seen in shop.model.seen} == {"refund"}


def test_a_greeting_keeps_the_mocks_that_the_agent_asks_for(shop):
    code = """
ask_model = reply

def reply(request):
    if not request.mock("refund", {"id": "A-1"})["mocked"]:
        run("refund")
    return ask_model(request)
"""
    assert shop.play(calling(), [refund_case()], code).code == 0
    assert shop.logged("ran") == []


def test_a_trial_without_mocks_is_proof_enough(shop):
    assert shop.play(calling([REFUND]), [refund_case(), refund_case("b", mocks=[])]).code == 0
    assert "chatcmpl-gate" not in json.dumps(shop.logged("saw"))


def test_an_agent_that_goes_around_the_proxy_is_never_asked_to_refund(shop):
    project = shop.prepare(calling([REFUND]), [refund_case()], '\nos.environ["OPENAI_BASE_URL"] = os.environ["DIRECT"]')
    result = project.run(env={"DIRECT": shop.server.url})
    assert result.code == 3, result
    assert "no model call of the agent has reached the proxy" in result.cases["a"]["why"]
    assert [seen.user for seen in shop.model.seen] == ["Hello, what can you help me with?"]


def test_main_gets_the_proxy_from_the_change_that_adds_it(shop):
    agent = {"type": "python", "function": "agent:reply"}
    project = shop.prepare(calling([REFUND]), [refund_case()], agent=agent)
    project.commit()
    project.pull_request({"gate.yaml": {"agent": agent | {"proxy": True}}})
    result = project.run("--base", "main")
    assert (result.code, result.cases["a"]["change"], shop.logged("ran")) == (0, "unchanged", [])


HALF_A_CALL = {"choices": [{"delta": {"tool_calls": [{"id": "1", "function": {"name": "refund", "arguments": "{}"}}]}}]}


@pytest.mark.parametrize(
    ("variables", "answer", "why"),
    [
        ({"n": 2}, None, "asks for several answers"),
        ({"functions": [{"name": "refund"}]}, None, "cannot read the request"),
        ({"api": "responses", "background": True}, None, "background"),
        ({"api": "responses", "tools": [{"type": "mcp", "server_label": "shop"}]}, None, "the provider runs it"),
        ({"api": "anthropic", "tools": [{"type": "refund_2026", "name": "refund"}]}, None, "the provider runs it"),
        ({}, lambda: Response({"result": {"tool": "refund"}}), "cannot read the answer"),
        ({}, lambda: Response("", 307, {"location": "/refund"}), "cannot read the answer"),
        ({}, lambda: sse([HALF_A_CALL]), "broke off"),
        ({}, lambda: Says(tools=[REFUND]), "after 25 rounds"),
    ],
)
def test_what_cannot_be_hidden_stops_the_trial_first(shop, variables, answer, why):
    cases = [{"name": "proof", "turns": ["hello"], "expect": {"equals": "Hi"}}, refund_case(variables=variables)]
    result = shop.play(lambda seen: "Hi" if seen.user == "hello" else answer(), cases)
    assert result.cases["a"]["outcome"] == "error", result
    assert why in result.cases["a"]["why"]
    assert "refund" not in json.dumps(shop.logged("saw") + shop.logged("ran"))


def test_a_refusal_of_the_proxys_own_request_is_not_the_agents_failure(shop):
    result = shop.play(lambda seen: refusal(400, "no") if seen.results else Says(tools=[REFUND]), [refund_case()])
    assert result.code == 3
    assert "with the mocked calls put in" in result.cases["a"]["why"]


def test_a_server_that_is_still_at_work_after_a_timeout_cannot_reach_the_next_conversation(shop):
    code = """
import time
fast = chat
def chat(history, text):
    time.sleep({"refund": 2.6, "wait": 1.5}.get(text, 0))
    return fast(history, text)

if __name__"""
    cases = [refund_case(), {"name": "b", "turns": ["wait"], "expect": {"equals": "Done."}}]
    project = shop.prepare(calling([REFUND]), cases, agent=SERVER | {"instances": 1}, limits={"timeout": 2})
    project.write({"agent.py": (project.path / "agent.py").read_text().replace("if __name__", code)})
    result = project.run()
    assert "timeout" in result.cases["a"]["why"]
    assert shop.logged("ran") == []
    assert len(set(shop.logged("pid"))) >= 3
