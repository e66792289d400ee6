"""Opening a session, sessions in headers, forms and plain text for `http`, and `auth` for every served agent."""

import base64
import email
import itertools
import json
from urllib.parse import parse_qsl

import pytest

from tests.support.model import model
from tests.support.server import Response, sse
from tests.support.turns import assert_errors, converse, replies, texts

SECRET = "s3 cr:t+"


def http(server, **more):
    return {"type": "http", "url": server.url, **more}


def plain(text):
    return Response(text, headers={"content-type": "text/plain; charset=utf-8"})


def test_each_conversation_opens_its_own_session(project, serve):
    def respond(asked):
        if asked.path == "/sessions":
            return {"data": {"id": f"s/{asked.json['user']}"}}
        return {"reply": f"{asked.path} {asked.headers['x-session']}"}

    server = serve(respond)
    opening = {"url": f"{server.url}/sessions", "request": {"user": "{{who}}"}, "session": "$.data.id"}
    headers = {"X-Key": "k", "X-Session": "{{session}}"}
    agent = http(server, url=server.url + "/chat/{{session}}", open=opening, headers=headers)
    result = converse(project, agent, {who: {"turns": ["hi", "again"], "variables": {"who": who}} for who in "ab"})
    assert texts(result) == {who: [f"/chat/s%2F{who} s/{who}"] * 2 for who in "ab"}
    opened = [asked.headers for asked in server.requests if asked.path == "/sessions"]
    assert [(sent["x-key"], "x-session" in sent) for sent in opened] == [("k", False)] * 2


def test_each_side_opens_a_session_at_its_own_host(project, serve):
    def host(name):
        return serve(lambda asked: {"id": name} if asked.path == "/open" else {"reply": asked.path})

    draft, main = host("draft"), host("main")
    agent = http(draft, url=draft.url + "/{{session}}", open={"url": "/open", "session": "$.id"})
    case = {"turns": ["hi"], "expect": {"contains": "main"}}
    result = converse(project, agent, {"a": case}, baseline={"agent": {"url": main.url + "/{{session}}"}})
    assert result.cases["a"]["change"] == "regressed"
    assert {asked.path for asked in main.requests} == {"/open", "/main"}


@pytest.mark.parametrize(
    ("answer", "source"),
    [(Response(status=204, headers={"X-Id": "s1"}), "header:x-id"), (plain("s1\n"), "$"), ('"s1"', "$")],
)
def test_a_session_service_on_another_host_gets_only_its_own_headers(project, serve, answer, source):
    sessions, server = serve(lambda _: answer), serve(lambda asked: {"reply": asked.json["in"]})
    opening = {"url": sessions.url, "method": "GET", "session": source, "headers": {"X-Own": "1"}}
    agent = http(server, open=opening, headers={"X-Key": "k"}, request={"q": "{{message}}", "in": "{{session}}"})
    assert texts(converse(project, agent, {"a": ["hi"]})) == {"a": ["s1"]}
    [asked] = sessions.requests
    assert (asked.method, asked.body, asked.headers.keys() & {"x-key", "x-own"}) == ("GET", b"", {"x-own"})


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Response("gone", 404), "`open` failed: the agent answered 404"),
        ({"id": "s1", "error": "full"}, "`open` failed: the agent reported an error: full"),
        ({"other": "s1"}, "`open.session` ($.id) found nothing"),
    ],
)
def test_no_message_is_sent_without_a_session(project, serve, answer, words):
    server = serve(lambda _: answer)
    result = converse(project, http(server, open={"url": f"{server.url}/open", "session": "$.id"}), {"a": ["hi"]})
    assert_errors(result, {"a": words})
    assert {asked.path for asked in server.requests} == {"/open"}


def test_a_session_in_a_header_is_sent_back_in_it(project, serve):
    def respond(asked):
        answer = sse([{"reply": asked.headers.get("x-thread", "none")}])
        answer.headers |= {"X-Thread": "t1"} if asked.json["message"] == "first" else {}
        return answer

    agent = http(serve(respond), response={"session": "header:X-Thread"})
    result = converse(project, agent, {"a": ["first", "second", "third"], "lost": ["hi", "again"]})
    assert texts(result) == {"a": ["none", "t1", "t1"]}
    assert_errors(result, {"lost": "`response.session` (header:X-Thread) found nothing"})


@pytest.mark.parametrize("content_type", ["application/x-www-form-urlencoded", "multipart/form-data"])
def test_a_form(project, serve, content_type):
    server, said = serve(lambda _: {"reply": "ok"}), 'a=b&c + "ü"\n--'
    request = {"Body": "{{message}}", "tags": ["x"], "n": 3, "thread": "{{session}}"}
    assert (
        converse(project, http(server, headers={"Content-Type": content_type}, request=request), {"a": [said]}).code
        == 0
    )
    [asked] = server.requests
    form = email.message_from_bytes(f"Content-Type: {asked.headers['content-type']}\r\n\r\n".encode() + asked.body)
    if form.is_multipart():
        fields = {
            part.get_param("name", header="content-disposition"): part.get_payload(decode=True).decode()
            for part in form.get_payload()
        }
    else:
        fields = dict(parse_qsl(asked.body.decode(), keep_blank_values=True))
    assert (form.get_content_type(), fields) == (content_type, {"Body": said, "tags": '["x"]', "n": "3"})


def test_plain_text(project, serve):
    answers = {
        "text": plain("<think>Hmm</think>Grüße"),
        "number": plain("42"),
        "mislabelled": plain('{"reply": "Hi"}'),
        "lines": Response('{"reply": "H"}\n{"reply": "i"}\n', headers={"content-type": "application/jsonl"}),
        "cut": plain('{"reply": "H'),
        "error": plain('{"error": "no key"}'),
        "empty": plain(""),
        "page": Response("<h1>Sign in</h1>", headers={"content-type": "text/html"}),
    }
    server = serve(lambda asked: answers[asked.json["message"]])
    result = converse(project, http(server), {name: [name] for name in answers})
    assert texts(result) == {"text": ["Grüße"], "number": ["42"], "mislabelled": ["Hi"], "lines": ["Hi"]}
    assert_errors(result, {"cut": "not JSON", "error": "no key", "empty": "is empty", "page": "not JSON"})
    whole = converse(project, http(server, response="$"), {"a": ["mislabelled"]})
    assert texts(whole) == {"a": ['{"reply": "Hi"}']}
    assert_errors(converse(project, http(server, response="$.answer"), {"a": ["text"]}), {"a": "so remove"})


def typed(body, content_type):
    return Response(body, headers={"content-type": content_type})


@pytest.mark.parametrize("content_type", ["application/json", "text/plain", "text/html", None])
def test_json_lines_are_read_whatever_their_type(project, serve, content_type):
    said = '{"type": "status", "text": "forbidden"}\r\n{"type": "token", "text": "H\u2028"}\n\n{"text": "i"}\n'
    answers = {
        "whole": said,
        "done": said + "[DONE]\n",
        "indented": '{\n"reply":\n"Hi"\n}\n',
        "cut": said + '{"te',
        "page": said + "<html>Bad gateway</html>",
        "error": said + '{"type": "error", "message": "db down"}',
        "no end": '{"response": "H", "done": false}\n{"response": "i", "done": false}\n',
        "no text": '{"id": 1}\n{"id": 2}\n',
    }
    server = serve(lambda asked: typed(answers[asked.json["message"]], content_type))
    result = converse(project, http(server), {name: [name] for name in answers})
    assert texts(result) == {"whole": ["H\u2028i"], "done": ["H\u2028i"], "indented": ["Hi"]}
    assert replies(result, "whole")[0]["first_token_ms"] is None
    broken = dict.fromkeys(("cut", "page"), "cut off or is malformed")
    assert_errors(result, broken | {"error": "db down", "no end": '"done": true', "no text": "no reply in it"})
    assert texts(converse(project, http(server, response="$.text"), {"a": ["whole"]})) == {"a": ["H\u2028i"]}


def test_a_json_string_is_the_reply_unless_it_hides_a_failure(project, serve):
    answers = {
        "text": "Hi",
        "encoded twice": '{"reply": "Hi"}',
        "error": '{"error": "no key"}',
        "cut": '{"rep',
        "page": "<!DOCTYPE html><title>Sign in</title>",
    }
    server = serve(lambda asked: json.dumps(answers[asked.json["message"]]))
    result = converse(project, http(server), {name: [name] for name in answers})
    assert texts(result) == {"text": ["Hi"], "encoded twice": ["Hi"]}
    assert_errors(result, {"error": "reported an error: no key", "cut": "cut off", "page": "login page"})
    assert texts(converse(project, http(server, response="$"), {"a": ["page"]})) == {"a": [answers["page"]]}
    assert_errors(converse(project, http(server, response="$.answer"), {"a": ["text"]}), {"a": "finds nothing"})


def test_an_answer_that_is_not_read_names_its_cause_and_remedy(project, serve):
    answers = {
        "untyped": ("Hi", None, "no content type, so if this text is the reply, have the agent send `Content-Type"),
        "mistyped": ("Hi", "text/html", "the content type text/html, so if this text is the reply"),
        "xml": ("<Response><Message>Hi</Message></Response>", "application/xml", "does not read XML, so have"),
        "page": ("<p>Sign in</p>", "text/html", "login page, so check `url`"),
        "untyped page": ("\n<html>Sign in</html>", None, "login page, so check `url`"),
        "half": ('{"reply": "H', None, "cut off"),
        "half a string": ('"H', "application/json", "cut off"),
        "events": ("data: Hi\n\n", None, "send `Content-Type: text/event-stream`"),
        "empty": ("", None, "it is empty; check"),
        "other key": ('{"answer": "Hi"}', None, "as `response.reply`"),
        "null": ("null", "application/json", 'no "reply" key'),
    }
    server = serve(lambda asked: typed(*answers[asked.json["message"]][:2]))
    result = converse(project, http(server), {name: [name] for name in answers})
    assert result.code == 3
    assert_errors(result, {name: words for name, (_, _, words) in answers.items()})


@pytest.fixture
def issuer(serve):
    """Starts a token service whose tokens are numbered, and returns it with the `auth` that leads to it."""

    def start(**fields):
        numbers = itertools.count(1)
        server = serve(lambda _: {"access_token": f"issued-token-{next(numbers)}", **fields})
        return server, {"token_url": server.url, "client_id": "shop", "client_secret": SECRET}

    return start


@pytest.mark.parametrize("kind", ["http", "openai", "ag-ui", "rasa"])
def test_one_token_serves_all_conversations_and_is_masked(project, serve, issuer, kind):
    def respond(asked):
        said = f"{asked.headers['authorization']} {SECRET}"
        return {
            "http": lambda: {"reply": said},
            "openai": lambda: model(lambda _: said)(asked),
            "ag-ui": lambda: sse([{"type": "RUN_FINISHED", "result": said}]),
            "rasa": lambda: [{"text": said}],
        }[kind]()

    (tokens, auth), server = issuer(expires_in=3600), serve(respond)
    keys = {"openai": {"base_url": server.url, "model": "m"}, "rasa": {"url": server.url, "tracker": False}}
    agent = {"type": kind, "auth": auth | {"scope": "chat read"}, **keys.get(kind, {"url": server.url})}
    result = converse(project, agent, {name: ["hi", "again"] for name in "abc"})
    assert texts(result) == {name: ["Bearer *** ***"] * 2 for name in "abc"}
    assert {asked.headers["authorization"] for asked in server.requests} == {"Bearer issued-token-1"}
    [asked] = tokens.requests
    assert dict(parse_qsl(asked.body.decode())) == {"grant_type": "client_credentials", "scope": "chat read"}
    assert base64.b64decode(asked.headers["authorization"].removeprefix("Basic ")) == b"shop:s3%20cr%3At%2B"
    written = result.output + "".join(path.read_text() for path in result.folder.rglob("*") if path.is_file())
    assert [secret for secret in (SECRET, "issued-token") if secret in written] == []


def test_a_token_is_renewed_when_it_is_due(project, serve, issuer):
    (tokens, auth), server = issuer(expires_in=0), serve(lambda _: {"reply": "ok"})
    assert converse(project, http(server, auth=auth | {"send_in": "body"}), {"a": ["hi", "again"]}).code == 0
    assert len({asked.headers["authorization"] for asked in server.requests}) == len(server.requests) == 2
    assert dict(parse_qsl(tokens.requests[0].body.decode()))["client_secret"] == SECRET
    assert "authorization" not in tokens.requests[0].headers


def test_a_refused_token_is_replaced_once(project, serve, issuer):
    def respond(asked):
        is_refused = asked.headers["authorization"].endswith("-1") or asked.json["message"] == "never"
        return Response(status=401) if is_refused else {"reply": "ok"}

    server = serve(respond)
    result = converse(project, http(server, auth=issuer()[1]), {"a": ["hi", "never"]})
    assert_errors(result, {"a": "answered 401"})
    sent = [asked.json for asked in server.requests]
    first_trial = [body["message"] for body in sent if body["conversation_id"] == sent[0]["conversation_id"]]
    assert first_trial == ["hi", "hi", "never", "never"]


def test_the_token_goes_to_the_agents_host_alone(project, serve, issuer):
    server, other = serve(lambda _: {"reply": "ok"}), serve(lambda _: {})
    agent = http(server, auth=issuer()[1], ready={"url": f"{server.url}/health"}, open={"url": other.url})
    assert converse(project, agent, {"a": ["hi"]}).code == 0
    sent = [(asked.path, "authorization" in asked.headers) for asked in (*server.requests, *other.requests)]
    assert sent == [("/health", True), ("/", True), ("/", False)]


def test_a_wrong_secret_is_tried_once_and_is_not_the_agents_failure(project, serve):
    tokens = serve(lambda asked: Response({"error": "invalid_client", "got": asked.headers["authorization"]}, 401))
    server = serve(lambda _: {"reply": "ok"})
    auth = {"token_url": tokens.url, "client_id": "shop", "client_secret": SECRET}
    result = converse(project, http(server, auth=auth), {"a": ["hi"], "b": ["hi"]})
    assert (result.code, len(tokens.requests), server.requests) == (3, 1, [])
    assert '"got": "Basic ***"}; check the keys under `auth`' in result.text("trials.jsonl").replace("\\", "")


AUTH = {"token_url": "http://127.0.0.1:1", "client_id": "a", "client_secret": "b"}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"auth": AUTH, "headers": {"Authorization": "Bearer x"}}, "keep one"),
        ({"auth": {"token_url": "http://127.0.0.1:1", "client_id": "a"}}, "client_secret"),
        ({"response": {"session": "header:"}}, "names no header"),
        ({"open": {"url": "http://127.0.0.1:1", "method": "GET", "request": {"a": 1}}}, "a GET has no body"),
        ({"headers": {"content-type": "multipart/form-data"}, "request": ["{{message}}"]}, "a form needs named fields"),
    ],
)
def test_bad_settings_are_refused_with_their_line(project, serve, keys, words):
    result = converse(project, http(serve(lambda _: {}), **keys), {"a": ["hi"]})
    assert (result.code, "gate.yaml:" in result.output, words in result.output) == (2, True, True), result
