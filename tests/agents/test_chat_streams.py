"""The `ag-ui` and `ai-sdk` agents against hand-written streams. tests/real/frameworks has them meet real servers."""

import pytest

from tests.support.server import Response, sse
from tests.support.turns import assert_errors, calls, converse, replies, texts


def event(kind, **fields):
    return {"type": kind, **fields}


def ui_text(text, kind="text"):
    return [event(f"{kind}-start", id="0"), event(f"{kind}-delta", id="0", delta=text), event(f"{kind}-end", id="0")]


def ui_call(name, result):
    return [
        event("start-step"),
        event("tool-input-available", toolCallId="c", toolName=name, input={"id": 1}),
        event("tool-output-available", toolCallId="c", output=result),
        event("finish-step"),
    ]


def ag_text(text, message="m", **more):
    return [event("TEXT_MESSAGE_CHUNK", messageId=message, delta=text, **more)]


def ag_call(name, result):
    return [
        event("TOOL_CALL_START", toolCallId="c", toolCallName=name),
        event("TOOL_CALL_ARGS", toolCallId="c", delta='{"id": 1}'),
        event("TOOL_CALL_END", toolCallId="c"),
        event("TOOL_CALL_RESULT", messageId="r", toolCallId="c", content=result),
    ]


FINISH, FINISHED = event("finish"), event("RUN_FINISHED")
PROTOCOLS = {"ai-sdk": (ui_text, ui_call, FINISH), "ag-ui": (ag_text, ag_call, FINISHED)}
each_protocol = pytest.mark.parametrize("kind", PROTOCOLS)


def chat(answers):
    def respond(asked):
        last = asked.json["messages"][-1]
        answer = answers[last.get("content") or last["parts"][0]["text"]]
        return sse(answer) if isinstance(answer, list) else answer

    return respond


def play(project, server, kind, conversations, **agent):
    return converse(project, {"type": kind, "url": server.url, **agent}, conversations)


def each_alone(answers):
    return {name: [name] for name in answers}


@each_protocol
def test_a_turn_shows_its_own_text_and_calls_though_ids_repeat(project, serve, kind):
    text, call, end = PROTOCOLS[kind]
    answers = {
        "one": [*call("find", "open"), *call("refund", "done"), *text("Done."), end],
        "two": [*text("Bye."), end],
    }
    server = serve(chat(answers))
    case = {"turns": ["one", "two", "one"], "variables": {"tier": "gold"}}
    result = play(project, server, kind, {"a": case}, headers={"X-Tier": "{{tier}}"})
    made = [("find", {"id": 1}, "open"), ("refund", {"id": 1}, "done")]
    shown = [(reply["text"], calls(reply)) for reply in replies(result, "a")]
    assert shown == [("Done.", made), ("Bye.", []), ("Done.", made)]
    assert all(reply["first_token_ms"] > 0 for reply in replies(result, "a"))
    first, _, third = (asked.json for asked in server.requests)
    key = {"ag-ui": "threadId", "ai-sdk": "id"}[kind]
    assert first[key] == third[key]
    assert (third.get("forwardedProps", third)["tier"], server.requests[0].headers["x-tier"]) == ("gold", "gold")


@each_protocol
def test_tool_checks_are_refused_where_the_server_sends_no_tool_events(project, serve, kind):
    case = {"turns": ["hi"], "expect": {"tool_not_called": "refund"}}
    server = serve(chat({}))
    assert (play(project, server, kind, {"a": case}, tool_events=False).code, server.requests) == (2, [])


@each_protocol
def test_a_reply_of_another_kind_is_an_error(project, serve, kind):
    text, _, end = PROTOCOLS[kind]
    answers = {
        "json": (Response({"reply": "Hi"}), "not a stream of events"),
        "json error": (Response({"error": "no key"}), "reported an error: no key"),
        "bare": (["Hi"], "not JSON"),
        "untyped": ([{"text": "Hi"}, end], f"does not follow {kind}"),
        "no text": ([*text(7), end], f"does not follow {kind}"),
        "empty": ([], "the stream ended before"),
        "only done": (["[DONE]"], "the stream ended before"),
        "cut": (text("Your refund is"), "the stream ended before"),
    }
    server = serve(chat({name: answer for name, (answer, _) in answers.items()}))
    result = play(project, server, kind, each_alone(answers))
    assert_errors(result, {name: words for name, (_, words) in answers.items()})


def test_the_ends_of_an_ai_sdk_stream(project, serve):
    failed_tool = [*ui_call("find", None)[:2], event("tool-output-error", toolCallId="c", errorText="down")]
    answers = {
        "reasoning": [*ui_text("forbidden", "reasoning"), event("data-note", data="forbidden"), *ui_text("Hi"), FINISH],
        "written by hand": [*ui_text("Hi"), "[DONE]"],
        "failed tool": [*failed_tool, *ui_text("Hi"), FINISH],
        "error": [*ui_text("Hi"), event("error", errorText="overloaded"), FINISH],
        "abort": [*ui_text("Hi"), event("abort"), "[DONE]"],
        "length": [*ui_text("Hi"), event("finish", finishReason="length")],
        "filter": [*ui_text("Hi"), event("finish", finishReason="content-filter")],
        "open": [*ui_text("Hi")[:2], "[DONE]"],
        "second cut": [*ui_text("Hi"), FINISH, *ui_text("And")[:2]],
    }
    result = play(project, serve(chat(answers)), "ai-sdk", each_alone(answers))
    assert texts(result) == {"reasoning": ["Hi"], "written by hand": ["Hi"], "failed tool": ["Hi"]}
    assert replies(result, "failed tool")[0]["tool_calls"][0]["error"] == "down"
    cut = dict.fromkeys(("open", "second cut"), 'no "finish"')
    assert_errors(result, {"error": "overloaded", "abort": "abort", "length": "cut off", "filter": "filtered", **cut})


def test_the_ends_of_an_ag_ui_stream(project, serve):
    usage = [{"model": "m", "inputTokens": 1000, "outputTokens": 100}]
    said = [("user", "earlier"), ("assistant", "forbidden"), ("user", "snapshot"), ("assistant", "Hi")]
    snapshot = [{"id": str(number), "role": role, "content": text} for number, (role, text) in enumerate(said)]
    answers = {
        "reasoning": [event("REASONING_MESSAGE_CHUNK", messageId="m", delta="forbidden"), *ag_text("Hi"), FINISHED],
        "other role": [*ag_text("forbidden", "s", role="system"), *ag_text("Hi"), FINISHED | {"usage": usage}],
        "subagent": [*ag_text("forbidden", "s", subagentRunId="1"), *ag_text("Hi"), FINISHED],
        "snapshot": [*ag_text("forbidden"), event("MESSAGES_SNAPSHOT", messages=snapshot), FINISHED],
        "result": [FINISHED | {"result": "Hi"}],
        "error": [*ag_text("Hi"), event("RUN_ERROR", message="overloaded")],
        "cancelled": [*ag_text("Hi"), FINISHED | {"outcome": {"type": "cancelled"}}],
    }
    agent = {"type": "ag-ui", "url": serve(chat(answers)).url}
    result = converse(project, agent, each_alone(answers), prices={"m": {"input": 1000, "output": 2000}})
    assert texts(result) == {name: ["Hi"] for name in answers if name not in ("error", "cancelled")}
    assert_errors(result, {"error": "overloaded", "cancelled": "cancelled"})
    assert result.run["spend"]["agent"]["known_cost"] == pytest.approx(1.2)


@pytest.mark.parametrize(
    ("asked", "metadata", "answer"),
    [
        ({}, {}, {"status": "resolved", "payload": "A-1"}),
        ({"toolCallId": "c"}, {}, {"status": "cancelled"}),
        ({"responseSchema": {"type": "object"}}, {}, {"status": "cancelled"}),
        ({"responseSchema": {"type": "object"}}, {"resume": {"n": 1}}, {"status": "resolved", "payload": {"n": 1}}),
        ({"toolCallId": "c"}, {"approve": False}, {"status": "resolved", "payload": {"approved": False}}),
    ],
)
def test_the_next_turn_answers_an_interrupt(project, serve, asked, metadata, answer):
    interrupt = {"id": "i", "reason": "input", "message": "Which order?", **asked}
    stops = [FINISHED | {"outcome": {"type": "interrupt", "interrupts": [interrupt]}}]
    server = serve(lambda asked: sse([*ag_text("Done."), FINISHED] if "resume" in asked.json else stops))
    result = play(project, server, "ag-ui", {"a": ["refund", {"user": "A-1", "metadata": metadata}, "again"]})
    assert texts(result) == {"a": ["Which order?", "Done.", "Which order?"]}
    assert server.requests[1].json["resume"] == [{"interruptId": "i", **answer}]
