"""The `a2a` agent against hand-written servers. tests/real/frameworks has it meet a2a-sdk."""

import itertools

import pytest

from tests.support.server import Response, sse, unused_url
from tests.support.turns import assert_errors, converse, texts

CARD = "/.well-known/agent-card.json"


def card(url="http://127.0.0.1/", binding="JSONRPC", **more):
    return {"supportedInterfaces": [{"url": url, "protocolBinding": binding, "protocolVersion": "1.0", **more}]}


def message(*parts, **more):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    return {"messageId": "m", "role": "ROLE_AGENT", "parts": parts, **more}


def status(state, *parts):
    return {"state": f"TASK_STATE_{state}", **({"message": message(*parts)} if parts else {})}


def artifact(name, *parts):
    return {"artifactId": name, "name": name, "parts": message(*parts)["parts"]}


def task(state, *artifacts, **more):
    state = status(state) if isinstance(state, str) else state
    return {"task": {"id": "t", "contextId": "c", "status": state, "artifacts": list(artifacts), **more}}


def update(state):
    return {"statusUpdate": {"taskId": "t", "contextId": "c", "status": state}}


def agent(answers, polls=(), pages=None):
    """An answer is a result, a list of them to stream, or a Response. GetTask gets the next of `polls`."""
    polls, pages = iter(polls), pages or {CARD: card()}

    def respond(asked):
        if asked.method == "GET":
            return pages.get(asked.path, Response(status=404))
        sent = asked.json["params"].get("message")
        answer = answers[sent["parts"][0]["text"]] if sent else next(polls)
        if isinstance(answer, list):
            return sse({"result": result} for result in answer)
        return answer if isinstance(answer, Response) else {"result": answer}

    return respond


def play(project, server, conversations, path="", **settings):
    return converse(project, {"type": "a2a", "url": server.url + path}, conversations, **settings)


def test_the_reply_is_what_the_user_would_see(project, serve):
    thought = {"text": "Hmm", "metadata": {"adk_thought": True}}
    call = {"data": {"name": "refund"}, "metadata": {"adk_type": "function_call"}}
    chunks = [{"artifactUpdate": {"taskId": "t", "artifact": artifact("a", text), "append": True}} for text in "Hi"]
    answers = {
        "message": {"message": message("Hi", "there")},
        "both": task(status("COMPLETED", "Anything else?"), artifact("a", "H", "i")),
        "repeated": task(status("COMPLETED", "Hi"), artifact("a", "Hi")),
        "unseen": task("COMPLETED", artifact("reasoning", "Hmm"), artifact("a", thought, call, "Hi")),
        "data": task("COMPLETED", artifact("a", call, {"data": {"total": 3}})),
        "history": task("COMPLETED", history=[message("history", role="ROLE_USER"), message("Hi")]),
        "silent": task("COMPLETED", history=[message("silent", role="ROLE_USER")]),
        "stream": [task("SUBMITTED"), update(status("WORKING", "Searching")), *chunks, update(status("COMPLETED"))],
    }
    assert texts(play(project, serve(agent(answers)), {name: [name] for name in answers})) == {
        **{name: ["Hi"] for name in answers},
        "message": ["Hi\nthere"],
        "both": ["Hi\nAnything else?"],
        "data": ['{"total": 3}'],
        "silent": [""],
    }


def test_a_task_that_does_not_end_with_an_answer_is_an_error(project, serve):
    answers = {
        "failed": (task(status("FAILED", "no database"), artifact("a", "Half")), 'ended as "failed": no database'),
        "canceled": (task("CANCELED"), 'ended as "canceled"'),
        "rejected": (task("REJECTED"), 'ended as "rejected"'),
        "sign in": (task(status("AUTH_REQUIRED", "Log in")), "asks the user to sign in: Log in"),
        "crash": (Response({"error": {"code": -32603, "message": "boom"}}), "reported an error"),
        "invalid": (Response({"error": {"code": -32602, "message": "bad"}}), "refused the request"),
        "error event": (Response('data: {"error": "boom"}\n\n', headers={"content-type": "text/event-stream"}), "boom"),
        "empty": ([], "the stream ended before"),
        "other protocol": (Response({"reply": "Hi"}), "does not follow a2a"),
        "other result": ({"text": "Hi"}, "neither a task nor a message"),
    }
    server = serve(agent({name: answer for name, (answer, _) in answers.items()}))
    result = play(project, server, {name: [name] for name in answers})
    assert_errors(result, {name: words for name, (_, words) in answers.items()})


def test_the_context_is_kept_and_a_task_goes_on_only_while_it_asks(project, serve):
    asking = task(status("INPUT_REQUIRED", "Which order?"), artifact("old", "A draft."))
    done = task("COMPLETED", artifact("old", "A draft."), artifact("new", "Refunded."))
    server = serve(agent({"one": asking, "two": [asking, done], "three": done}))
    case = {"turns": ["one", {"user": "two", "metadata": {"channel": "web"}}, "three"], "variables": {"tier": "gold"}}
    assert texts(play(project, server, {"a": case}))["a"] == [
        "A draft.\nWhich order?",
        "Refunded.",
        "A draft.\nRefunded.",
    ]
    sent = [asked.json["params"] for asked in server.requests[1:]]
    ids = [(params["message"].get("contextId"), params["message"].get("taskId")) for params in sent]
    assert ids == [(None, None), ("c", "t"), ("c", None)]
    assert (sent[1]["metadata"], sent[1]["message"]["metadata"]) == ({"tier": "gold"}, {"channel": "web"})


@pytest.mark.parametrize("first", [task("SUBMITTED"), [task("WORKING", artifact("a", "Ref"))]], ids=["whole", "stream"])
def test_a_task_that_finishes_later_is_polled_and_not_sent_again(project, serve, first):
    polls = [task("WORKING")["task"], Response(status=503), task("COMPLETED", artifact("a", "Refunded."))["task"]]
    server = serve(agent({"hi": first}, polls))
    assert texts(play(project, server, {"a": ["hi"]})) == {"a": ["Refunded."]}
    assert [asked.json["method"] for asked in server.requests[1:]] == ["SendMessage", *["GetTask"] * 3]


def test_a_task_that_never_finishes_times_out(project, serve):
    server = serve(agent({"hi": task("WORKING", artifact("a", "Half"))}, itertools.repeat(task("WORKING")["task"])))
    assert_errors(play(project, server, {"a": ["hi"]}, limits={"timeout": 0.3}), {"a": "timeout"})


@pytest.mark.parametrize(
    ("path", "card_path", "named", "posted"),
    [
        ("", CARD, "/a2a", "/a2a"),
        ("/agents/shop", f"/agents/shop{CARD}", "/", "/agents/shop/"),
        ("/agents/shop/", f"/agents/shop{CARD}", "/agents/shop/rpc", "/agents/shop/rpc"),
        ("", "/.well-known/agent.json", "/", "/"),
        ("/card.json?key=1", "/card.json?key=1", "/a2a", "/a2a?key=1"),
    ],
)
def test_the_card_gives_the_path_but_never_the_host(project, serve, path, card_path, named, posted):
    server = serve(agent({"hi": {"message": message("Hi")}}, pages={card_path: card(unused_url() + named, tenant="x")}))
    assert play(project, server, {"a": ["hi"], "b": ["hi"]}, path).code == 0
    assert [asked.path for asked in server.requests[-3:]] == [card_path, posted, posted]
    assert (server.requests[-1].headers["a2a-version"], server.requests[-1].json["params"]["tenant"]) == ("1.0", "x")


@pytest.mark.parametrize("pages", [{CARD: {"url": "http://127.0.0.1/", "protocolVersion": "0.3.0"}}, {"/other": {}}])
def test_version_0_3_is_known_by_its_card_or_by_its_refusal(project, serve, pages):
    parts = [{"kind": "text", "text": "Hi"}]
    answer = {"kind": "task", "id": "t", "status": {"state": "input-required", "message": {"parts": parts}}}
    respond = agent({"hi": answer}, pages=pages)
    unknown = {"error": {"code": -32601, "message": "Method not found"}}
    server = serve(lambda asked: unknown if b"SendMessage" in asked.body else respond(asked))
    assert texts(play(project, server, {"a": ["hi", "hi"]})) == {"a": ["Hi", "Hi"]}
    sent = server.requests[-1].json
    assert (sent["method"], sent["params"]["message"]["role"]) == ("message/send", "user")
    assert sent["params"]["message"]["parts"] == [{"kind": "text", "text": "hi"}]


def test_what_a2a_cannot_do_is_said(project, serve):
    server = serve(agent({}, pages={CARD: card(binding="GRPC")}))
    assert_errors(play(project, server, {"a": ["hi"]}), {"a": "the agent's card offers GRPC"})
    for needs in ({"expect": {"tool_not_called": "refund"}}, {"mocks": [{"tool": "refund", "returns": "ok"}]}):
        result = play(project, server, {"a": {"turns": ["hi"], **needs}})
        assert (result.code, "`proxy: true`" in result.output) == (2, True), result
