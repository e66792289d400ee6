import asyncio
import json

import pytest
import yaml

from gate.agents.base import AgentContext, Conversation, Message
from gate.agents.log import AgentLog
from gate.agents.prompt import PromptSettings
from gate.agents.registry import open_agent
from gate.core.case import Case
from gate.core.secrets import Redactor
from gate.core.transcript import Transcript
from gate.llm.meter import Meter
from gate.llm.prices import Prices
from tests.support.model import Says, calls, judgement, model, refusal

TOOLS = [{"type": "function", "function": {"name": "find", "parameters": {"type": "object", "minProperties": 1}}}]


@pytest.fixture
def sandbox(project):
    project.write({"prompt.md": "You work at {{shop}}. {{other}}", "tools.json": json.dumps(TOOLS, indent="\t")})
    return lambda server, **keys: {
        "type": "prompt", "model": "m", "base_url": server.url, "prompt": "prompt.md", "tools": "tools.json", **keys
    }  # fmt: skip


def case(name, **keys):
    return {"name": name, "turns": [name], "expect": {"not_contains": "never"}, **keys}


def tool_calls(result, name):
    trial = [trial for trial in result.trials if trial["case_id"].endswith(f"::{name}")][-1]
    found = trial["transcript"]["exchanges"][0]["reply"]["tool_calls"]
    return [(call["name"], call["error"] or call["result"], call["mocked"]) for call in found]


def test_only_mocks_answer_the_model(play, serve, sandbox):
    wanted = {
        "parallel": [("find", {"id": "A-1", "more": 1}), ("find", {"id": "B-2"}), ("find", {"id": "C-3"})],
        "all": [("other", {})],
        "loop": [("find", {"id": "A-1"})],
        "unmocked": [("refund", {"id": "A: 1"})],
        "malformed": [("find", '{"id": ')],
    }

    def answer(call):
        if call.ids("c"):
            return judgement(call)
        name = call.messages[1]["content"]
        if name == "outage":
            return refusal(500, "oops")
        return Says(tools=wanted[name]) if len(call.messages) == 2 or name == "loop" else "done"

    server = serve(model(answer))
    own = [
        {"tool": "find", "when": {"id": "A-1"}, "returns": {"at": "{{shop}}"}},
        {"tool": "find", "when": {"id": "B-2"}, "error": "down"},
    ]
    cases = [
        case("parallel", mocks=own, variables={"shop": "Acme"}, turns=["parallel", "and then"], criteria=["Helps"]),
        case("all", mock_all=True),
        *map(case, ["loop", "unmocked", "malformed", "outage"]),
    ]
    result = play(None, cases, agent=sandbox(server), mocks=[{"tool": "find", "returns": "global"}])

    assert result.code == 3, result
    assert tool_calls(result, "parallel") == [
        ("find", {"at": "Acme"}, True),
        ("find", "down", True),
        ("find", "global", True),
    ]
    assert tool_calls(result, "all") == [("other", {"ok": True}, True)]
    assert tool_calls(result, "malformed") == [("find", "the arguments are not a JSON object", True)]
    assert tool_calls(result, "unmocked") == [("refund", None, False)]
    rule = result.cases["unmocked"]["why"].partition("`mocks`: ")[2]
    assert yaml.safe_load(rule) == [{"tool": "refund", "when": {"id": "A: 1"}, "returns": "..."}]
    assert rule in result.stdout
    kinds = {trial["case_id"].split("::")[1]: trial["error"]["kind"] for trial in result.trials if trial["error"]}
    assert kinds == {"loop": "max_messages", "unmocked": "no_mock", "outage": "unavailable"}

    second = next(call for call in calls(server) if call.last == "and then")
    assert second.messages[0] == {"role": "system", "content": "You work at Acme. {{other}}"}
    assert [(message["tool_call_id"], message["content"]) for message in second.messages[3:6]] == [
        ("t0", '{"at": "Acme"}'),
        ("t1", '{"error": "down"}'),
        ("t2", "global"),
    ]
    assert second.body["tools"] == result.run["tools"] == TOOLS
    assert "temperature" not in second.body
    assert result.run["models"] == {"agent": "m", "judge": "m"}


def test_the_responses_api(play, serve, sandbox):
    def respond(asked):
        last = asked.json["input"][-1]
        if last.get("type") == "function_call_output":
            output = [{"type": "message", "content": [{"type": "output_text", "text": f"It is {last['output']}"}]}]
        else:
            output = [
                {"type": "reasoning"},
                {"type": "function_call", "call_id": "x", "name": "find", "arguments": "{}"},
            ]
        return {"output": output, "usage": {"input_tokens": 7, "output_tokens": 3}}

    server = serve(respond)
    cases = [case("one", expect={"equals": "It is late"}, mocks=[{"tool": "find", "returns": "late"}])]
    result = play(None, cases, agent=sandbox(server, api="responses"))
    assert result.code == 0, result
    assert server.requests[1].path == "/responses"
    assert server.requests[1].json["tools"][0]["name"] == "find"
    assert server.requests[1].json["input"][2] == {"type": "reasoning"}
    assert result.run["spend"]["agent"]["input_tokens"] == 14


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"prompt.md": None}, 'there is no file "prompt.md"'),
        ({"tools.json": '[\n{"name": "a"},\n{"type": "web_search"}]'}, "tools.json:3"),
    ],
)
def test_bad_files_are_refused_before_any_call(project, play, serve, sandbox, files, words):
    server = serve(model(str))
    project.write(files)
    result = play(None, [case("one")], agent=sandbox(server))
    assert (result.code, server.requests) == (2, [])
    assert words in result.stderr


def test_a_context_is_enough_to_open_the_agent_and_the_trace_goes_with_each_call(project, serve, sandbox):
    server = serve(model(lambda _: "Hello"))
    context = AgentContext(project.path, project.path, {}, 60, Redactor(), AgentLog(Redactor()))
    conversation = Conversation("id", Case(name="", file="", line=1, format=""), Meter(Prices({})), Transcript(), 4)

    async def send_once():
        async with (
            open_agent(PromptSettings(**sandbox(server)), context) as agent,
            agent.converse(conversation) as send,
        ):
            return await send(Message("Hi", [], trace_headers={"traceparent": "00-a-b-01"}))

    assert asyncio.run(send_once()).text == "Hello"
    assert calls(server)[0].headers["traceparent"] == "00-a-b-01"
