"""A reply is what the agent's user would see. One that broke off, was filtered or carried an error is an error."""

import json

import pytest

from tests.support.bots import case, config, suite
from tests.support.server import Response, sse

TEXT = "Hello there"


def outcomes(result):
    """For each case, its last trial's reply, or "error: " and the message."""
    return {
        trial["case_id"].partition("::")[2]: f"error: {trial['error']['message']}"
        if trial["error"]
        else trial["transcript"]["exchanges"][-1]["reply"]["text"]
        for trial in result.trials
    }


def play(project, serve, answers, **agent):
    """Each answer is a list of server-sent events, or a whole response."""

    def respond(asked):
        body = asked.json
        answer = answers[body.get("message") or (body.get("messages") or body["input"])[-1]["content"]]
        return sse(answer) if isinstance(answer, list) else answer

    url = serve(respond).url
    agent = {"base_url": url, "model": "m", **agent} if "type" in agent else {"type": "http", "url": url, **agent}
    cases = suite(*(case(name, expect={"not_contains": "forbidden"}) for name in answers))
    return project.write({**config(agent=agent), "cases/a.yaml": cases}).run()


def assert_errors(result, expected):
    found = outcomes(result)
    wrong = {name: found[name] for name, words in expected.items() if words not in found[name].partition("error: ")[2]}
    assert (wrong, result.code) == ({}, 3)


def json_lines(*lines):
    return Response(
        "".join(json.dumps(line) + "\n" for line in lines), headers={"content-type": "application/x-ndjson"}
    )


def chunk(finish_reason=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish_reason}]}


def whole(content, finish_reason="stop"):
    return {"choices": [{"message": {"content": content}, "finish_reason": finish_reason}]}


def typed(kind, key, *texts, **more):
    return [{"type": kind, key: text, **more} for text in texts]


VERCEL = [
    {"type": "start"},
    *typed("reasoning-delta", "delta", "hm"),
    {"type": "tool-input-delta", "inputTextDelta": "{}"},
    {"type": "tool-output-error", "errorText": "no such order"},
    {"type": "text-start"},
    *typed("text-delta", "delta", "Hello", " there"),
    {"type": "text-end"},
    {"type": "finish", "finishReason": "stop"},
]
AG_UI = [
    {"type": "RUN_STARTED"},
    *typed("THINKING_TEXT_MESSAGE_CONTENT", "delta", "hm"),
    *typed("TOOL_CALL_ARGS", "delta", "{}"),
    *typed("TOOL_CALL_RESULT", "content", "found"),
    *typed("TEXT_MESSAGE_CONTENT", "delta", "Hello", " there"),
    {"type": "RUN_FINISHED"},
]
RESPONSES = [
    {"type": "response.created", "response": {"status": "in_progress", "error": None}},
    *typed("response.reasoning_summary_text.delta", "delta", "hm"),
    *typed("response.function_call_arguments.delta", "delta", "{}"),
    *typed("response.output_text.delta", "delta", "Hello", " there"),
    *typed("response.output_text.done", "text", TEXT),
    {"type": "response.completed", "response": {"status": "completed"}},
]
ANTHROPIC = [
    *typed("content_block_delta", "delta", {"type": "thinking_delta", "thinking": "hm"}),
    *typed("content_block_delta", "delta", *typed("text_delta", "text", "Hello", " there")),
    {"type": "message_stop"},
]
DIFY = [
    {"event": "agent_thought", "task_id": "t", "thought": "hm"},
    *({"event": "agent_message", "task_id": "t", "answer": text} for text in ("Hello", " there")),
    {"event": "message_end", "task_id": "t"},
]
LANGSERVE = [("metadata", {"run_id": "r"}), ("data", '"Hello"'), ("data", '" there"'), ("end", "")]
OLLAMA = [
    {"message": {"content": "", "thinking": "hm"}, "done": False},
    {"message": {"content": TEXT}, "done": False},
    {"message": {"content": ""}, "done": True, "done_reason": "stop"},
]
CHAT = [chunk(reasoning_content="hm"), chunk(content="Hello"), chunk(content=" there"), chunk("stop")]
GEMINI = [
    {"candidates": [{"content": {"parts": [{"text": "hm", "thought": True}, {"text": TEXT}]}}]},
    {"candidates": [{"finishReason": "STOP"}]},
]
PROTOCOLS = {
    "vercel": VERCEL,
    "ag-ui": AG_UI,
    "responses": RESPONSES,
    "anthropic": ANTHROPIC,
    "dify": DIFY,
    "langserve": LANGSERVE,
    "chat": CHAT,
    "gemini": GEMINI,
}
TOKENS = typed("token", "content", "Hello", " there")


def test_a_stream_gives_what_the_user_would_see_once(project, serve):
    streams = PROTOCOLS | {
        "ollama": json_lines(*OLLAMA),
        "status": [*typed("status", "content", "Searching"), ("progress", "half way"), *TOKENS],
        "untyped status": [{"status": "searching", "text": "Wait"}, {"text": "Hello"}, {"text": " there"}],
        "untyped tool": [{"tool": "find", "content": "none", "error": "404"}, {"content": TEXT}],
        "unknown event": [*typed("lookup", "content", "orders"), *TOKENS],
        "only unknown events": typed("bot_says", "text", "Hello", " there"),
        "an answer of any name": typed("search_answer", "text", "Hello", " there"),
        "state of the dialogue": [{"reply": TEXT, "state": "book_a_call"}],
        "recap": [{"delta": "Hello"}, {"delta": " there"}, {"delta": TEXT}],
        "recap by another key": [{"delta": TEXT}, {"text": TEXT}],
        "recap by another type": [*TOKENS, *typed("message", "content", TEXT)],
        "closing remark": [*TOKENS, *typed("done", "content", "Stream complete")],
        "only at the end": typed("done", "content", TEXT),
        "final in tokens": [*typed("thought", "content", "hm"), *typed("final_answer", "content", "Hello", " there")],
        "replaced": [*typed("token", "content", "Rude"), *typed("message_replace", "content", TEXT)],
        "so far": [{"text": "Hel"}, {"text": "Hello"}, {"text": TEXT}],
        "recap with an end": [*typed("token", "content", "Hello", " the"), *typed("message", "content", TEXT)],
        "last of the chunks": [*typed("chunk", "content", "Hello"), *typed("final_chunk", "content", " there")],
        "phases": [{"phase": "thinking", "text": "hm"}, {"status": "searching", "text": "Wait"}, {"text": TEXT}],
        "steps, then a result": [*typed("observation", "content", "none"), *typed("result", "content", TEXT)],
        "data part": [{"type": "data-message", "data": {"text": "Wait"}}, *TOKENS],
        "got over it": [{"type": "status", "status": "failed"}, *TOKENS],
        "about an order": [*TOKENS, {"type": "order_cancelled"}, {"type": "order", "status": "cancelled"}],
        "quoted end": ['"Hello"', '" there"', '"[DONE]"'],
        "json strings": ['"Hello"', '" there"'],
        "split tags": ["<thi", "nk>hm</th", "ink>", "Hello", " there"],
        "langgraph": [
            ("messages", [{"type": "tool", "content": "found"}, {}]),
            ("messages", [{"type": "AIMessageChunk", "content": [{"type": "text", "text": TEXT}]}, {}]),
        ],
    }
    assert outcomes(play(project, serve, streams)) == dict.fromkeys(streams, TEXT)


def test_tokens_that_only_look_like_a_recap_or_like_json_stay(project, serve):
    streams = {"11": ["1", "1"], "hahaha": ["ha"] * 3, "110": ["1", "10"], 'a "b"': ["a ", '"b"'], "[1]{": ["[1]", "{"]}
    streams['{"a": 1}'] = ['{"', 'a": ', "1}"]
    assert outcomes(play(project, serve, streams)) == {text: text for text in streams}


def test_a_path_finds_only_what_the_user_would_see(project, serve):
    streams = {"vercel": VERCEL, "ag-ui": AG_UI, "responses": RESPONSES}
    assert outcomes(play(project, serve, streams, response="$.delta")) == dict.fromkeys(streams, TEXT)
    parts = {"parts": {"parts": [*typed("reasoning", "text", "hm"), *typed("text", "text", TEXT)]}}
    for path in ("$.parts", "$.parts[*].text"):
        assert outcomes(play(project, serve, parts, response=path)) == {"parts": TEXT}


def test_a_stream_without_its_end_marker_broke_off(project, serve):
    streams = {name: events[:-1] for name, events in PROTOCOLS.items()} | {"ollama": json_lines(*OLLAMA[:-1])}
    for names in (list(streams)[:5], list(streams)[5:]):  # after eight such errors running, the agent counts as down
        result = play(project, serve, {name: streams[name] for name in names})
        assert_errors(result, dict.fromkeys(names, "ended before the reply was complete"))


def test_a_reply_that_carries_an_error_or_is_unfinished_is_an_error(project, serve):
    answers = {
        "vercel": [*VERCEL[:-1], {"type": "error", "errorText": "overloaded"}, "[DONE]"],
        "ag-ui": [*AG_UI[:-1], {"type": "RUN_ERROR", "message": "overloaded"}],
        "dify": [*DIFY[:-1], {"event": "workflow_finished", "data": {"status": "failed", "error": "overloaded"}}],
        "responses": [*RESPONSES[:-1], {"type": "response.failed", "response": {"error": {"code": "overloaded"}}}],
        "named": ["Hello", ("error", "overloaded")],
        "ollama": json_lines(OLLAMA[1], {"error": "overloaded"}),
        "beside the reply": {"reply": "Sorry", "error": {"message": "overloaded"}},
    }
    unfinished = {
        "abort": [*VERCEL[:-1], {"type": "abort"}, "[DONE]"],
        "content-filter": [*VERCEL[:-1], {"type": "finish", "finishReason": "content-filter"}],
        "max_tokens": [*ANTHROPIC[:-1], {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}],
        "length": json_lines(OLLAMA[1], {"done": True, "done_reason": "length"}),
        "reasoning": {"reply": "<think>So I will say"},
        "no reply": [*typed("reasoning-delta", "delta", "hm")],
    }
    expected = dict.fromkeys(answers, "overloaded") | {words: words for words in unfinished}
    assert_errors(play(project, serve, answers | unfinished), expected)
    mapped = {"length": whole("Hel", "length"), "overloaded": whole("") | {"errors": ["overloaded"]}}
    result = play(project, serve, mapped, response="$.choices[0].message.content")
    assert_errors(result, {words: words for words in mapped})


def test_trouble_that_no_more_of_the_reply_follows_is_an_error(project, serve):
    ends = {
        "status": {"status": "failed", "message": "overloaded"},
        "cancelled": {"type": "done", "status": "cancelled", "why": "overloaded"},
        "success": {"success": False, "message": "overloaded"},
        "detail": {"detail": "overloaded"},
        "is_error": {"type": "result", "is_error": True, "result": "overloaded"},
        "errorMessage": {"errorMessage": "overloaded"},
        "timeout": ("timeout", "overloaded"),
        "bare": "[ERROR] overloaded",
    }
    streams = {name: [*TOKENS, end, "[DONE]"] for name, end in ends.items()}
    assert_errors(play(project, serve, streams), dict.fromkeys(streams, "overloaded"))


@pytest.mark.parametrize("kind", ["openai", "prompt"])
def test_a_model_that_did_not_finish_is_an_error(project, serve, kind):
    project.write({"prompt.md": "Help."})
    answers = {reason: whole("", reason) for reason in ("length", "content_filter", "error")}
    answers |= {"cut off": whole("Half a", "length"), "reasoning": whole("<think>So")}
    more = {"prompt": "prompt.md"} if kind == "prompt" else {}
    assert_errors(play(project, serve, answers, type=kind, **more), {words: words for words in answers})
    parts = [*typed("reasoning", "text", "hm"), *typed("text", "text", TEXT)]
    answers = {"parts": whole(parts), "tags": whole(f"<reasoning>hm</reasoning>{TEXT}")}
    assert outcomes(play(project, serve, answers, type=kind, **more)) == dict.fromkeys(answers, TEXT)


def test_an_openai_stream_that_did_not_finish_is_an_error(project, serve):
    streams = {"length": [chunk("length"), "[DONE]"], "busy": [*CHAT[:-1], ("error", {"detail": "busy"}), "[DONE]"]}
    streams |= {"died": [*CHAT[:-1], {"object": "error", "message": "died"}, "[DONE]"], "ended before": ["[DONE]"]}
    streams["content_filter"] = [("ping", "12:00"), chunk("content_filter")]
    assert_errors(play(project, serve, streams, type="openai"), {words: words for words in streams})
    streams = {"incomplete": [*RESPONSES[:-1], {"type": "response.incomplete", "response": {}}]}
    assert_errors(play(project, serve, streams, type="openai", api="responses"), {"incomplete": "incomplete"})


def test_reasoning_in_tags_is_no_part_of_a_reply(project, serve):
    texts = {
        "<think>a</think>\n\nHi": "Hi",
        "<Thinking mode='x'>a `b</Thinking>Hi <reasoning>c</reasoning>you": "Hi you",
        "a\n</think>\nHi": "Hi",
        "<think>only this</think>": "",
    }
    kept = (" Hi <b>you</b>\n", "Use the <think> tag.", "Write `<think>a</think>`", "```\n<think>\n```")
    texts |= {text: text for text in kept}
    answers = {f"case {number}": {"reply": text} for number, text in enumerate(texts)}
    assert outcomes(play(project, serve, answers)) == dict(zip(answers, texts.values(), strict=True))


def fragment(name=None, arguments="", **more):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **more}])


@pytest.mark.parametrize("agent", [{"type": "openai"}, {"response": {"tool_calls": "$.choices[0].delta.tool_calls"}}])
def test_parallel_tool_calls_stay_apart(project, serve, agent):
    def two(first, second, rest):
        return [fragment("find", '{"id"', **first), fragment(None, ": 1}", **rest), fragment("refund", "{}", **second)]

    streams = {
        "no index": two({"id": "a"}, {"id": "b"}, {}),
        "all 0": two({"id": "a", "index": 0}, {"id": "b", "index": 0}, {"index": 0}),
        "neither": two({}, {}, {}),
        "one id": two({"id": "a", "index": 0}, {"id": "a", "index": 1}, {"id": "a", "index": 0}),
        "id first": [fragment("find", '{"id": 1}', id="a"), fragment(id="b"), fragment("refund")],
        "interleaved": [
            fragment("find", '{"id"', id="a"),
            fragment("refund", id="b"),
            fragment("find", ": 1}", id="a"),
        ],
    }
    result = play(project, serve, {name: [*events, "[DONE]"] for name, events in streams.items()}, **agent)
    assert len(result.trials) == len(streams)
    for trial in result.trials:
        calls = trial["transcript"]["exchanges"][0]["reply"]["tool_calls"]
        assert [(call["name"], call["arguments"]) for call in calls] == [("find", {"id": 1}), ("refund", {})]


def test_arguments_that_were_not_shown_settle_no_check(project, serve):
    server = serve(lambda _: {"reply": "ok", "tool_calls": ["refund"]})
    refund = {"name": "refund", "arguments": {"id": 1}}
    expected = {
        "not called": ({"tool_not_called": refund}, "error"),
        "called": ({"tool_called": refund}, "error"),
        "order": ({"tool_order": [refund]}, "error"),
        "by name": ({"tool_called": "refund"}, "passed"),
        "another tool": ({"tool_not_called": refund | {"name": "cancel"}}, "passed"),
        "fails anyway": ({"tool_called": [refund, "find"]}, "failed"),
    }
    cases = suite(*(case(name, expect=expect) for name, (expect, _) in expected.items()))
    result = project.write({**config(agent={"type": "http", "url": server.url}), "cases/a.yaml": cases}).run()
    assert [result.cases[name]["outcome"] for name in expected] == [outcome for _, outcome in expected.values()]
    assert "the arguments of `refund` were not shown" in result.cases["not called"]["why"]


def test_a_session_that_is_not_found_is_named(project, serve):
    server = serve(lambda _: {"reply": "ok", "thread": "t"})
    agent = {"type": "http", "url": server.url, "response": {"session": "$.thread_id"}}
    turns = {"name": "a", "turns": ["hi", "again"], "expect": {"contains": "ok"}}
    result = project.write({**config(agent=agent), "cases/a.yaml": turns}).run()
    assert (result.code, {asked.json["message"] for asked in server.requests}) == (3, {"hi"})
    assert "`response.session` ($.thread_id) found nothing" in result.cases["a"]["why"]


GENERATORS = """
def tokens():
    yield "<think>hm</think>Hello"
    yield " there"

async def async_tokens():
    for token in tokens():
        yield token

def events():
    yield {"type": "reasoning", "text": "hm"}
    yield from ({"text": token} for token in tokens())

def broken():
    yield "Hello"
    raise OSError("overloaded")

def reply(request):
    return {
        "sync": tokens, "async": async_tokens, "events": events, "in a dict": lambda: {"reply": tokens()},
        "parts": lambda: [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "Hello there"}],
        "overloaded": broken, "must be text": object, "no reply": lambda: iter([]),
    }[request["message"]]()
"""


def test_a_function_may_yield_its_reply(project):
    good, bad = ("sync", "async", "events", "in a dict", "parts"), ("overloaded", "must be text", "no reply")
    cases = suite(*(case(name, expect={"contains": "Hello"}) for name in (*good, *bad)))
    result = project.write({**config(), "agent/bot.py": GENERATORS, "cases/a.yaml": cases}).run()
    assert_errors(result, {words: words for words in bad})
    assert [outcomes(result)[name] for name in good] == [TEXT] * len(good)
