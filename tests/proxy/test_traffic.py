"""What the proxy passes on, shows and records."""

import json
import threading

import pytest

from tests.support.model import Says, refusal
from tests.support.providers import provider
from tests.support.server import HANG_UP, Response, sse, unused_url

FUNCTION = {"type": "python", "function": "agent:reply", "proxy": True}
SERVER = {"type": "http", "start": "python agent.py", "url": "http://127.0.0.1:{{port}}/", "proxy": True}
KEY = "sk-test-0123456789abcdef"


def looks_up(seen):
    return f"It is {seen.results['find_order']}" if seen.results else Says(tools=[("find_order", {"id": seen.user})])


def case(name="a", expect=None, **more):
    return {"name": name, "turns": [name], "expect": expect or {"not_contains": "never"}, **more}


def own_reply(*lines):
    return "\ndef reply(request):\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic", "gemini"])
def test_shows_tools_tokens_and_cost_and_records_the_calls(shop, api):
    expect = {"tool_called": {"name": "find_order", "arguments": {"id": "a"}}, "tool_not_called": "refund"}
    result = shop.play(looks_up, [case(expect=expect, variables={"api": api})])
    assert result.code == 0, result
    (trial,) = result.trials
    assert trial["transcript"]["exchanges"][0]["reply"]["tool_calls"][0]["result"] == "real find_order"
    spent = result.run["spend"]["agent"]
    assert (spent["input_tokens"], spent["output_tokens"], spent["unpriced_calls"]) == (200, 40, 0)
    assert spent["known_cost"] > 0
    last = trial["generations"][-1]
    assert [message["role"] for message in last["input"]] == ["system", "user", "assistant", "tool"]
    assert ([tool["name"] for tool in last["tools"]], last["output"]) == (
        ["find_order", "refund"],
        "It is real find_order",
    )
    assert [call["request"] for call in trial["recording"]] == [asked.json for asked in shop.server.requests]
    assert [call["response"] for call in trial["recording"]] == shop.logged("saw")
    assert {asked.headers["authorization"] for asked in shop.server.requests} == {f"Bearer {KEY}"}
    assert f"to {shop.server.url}/v1" in result.stdout


def test_each_conversation_of_a_server_gets_its_own_calls(shop):
    names = [f"order {number}" for number in range(12)]
    cases = [case(name, {"tool_called": {"name": "find_order", "arguments": {"id": name}}}) for name in names]
    result = shop.play(looks_up, cases, agent=SERVER | {"instances": 2})
    assert result.code == 0, result
    assert {len(trial["transcript"]["exchanges"][0]["reply"]["tool_calls"]) for trial in result.trials} == {1}
    assert len(set(shop.logged("pid"))) <= 2


def test_a_stream_is_passed_on_as_it_arrives_and_its_tokens_are_counted(shop, serve):
    heard = threading.Event()
    relay = serve(lambda _: heard.set() or {})

    def slowly():
        yield {"choices": [{"delta": {"content": "Hel"}}]}
        yield {"choices": [{"delta": {"content": "lo" if heard.wait(20) else "d back"}, "finish_reason": "stop"}]}
        yield {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 2}}
        yield "[DONE]"

    code = own_reply(
        "body = json.dumps({'model': 'm', 'messages': [], 'stream': True}).encode()",
        "for line in urllib.request.urlopen(os.environ['OPENAI_BASE_URL'] + '/chat/completions', body):",
        "    if line.startswith(b'data: {'):",
        f"        urllib.request.urlopen({relay.url!r})",
        "        yield json.loads(line[6:])['choices'][0]['delta']['content']",
    )
    result = shop.play(lambda _: sse(slowly()), [case(expect={"equals": "Hello"})], code)
    assert result.code == 0, result
    assert result.run["spend"]["agent"]["input_tokens"] == 9


def test_a_server_that_will_not_count_a_streams_tokens_gets_the_agents_own_request(shop):
    code = own_reply(
        "body = json.dumps({'model': 'm', 'messages': [], 'stream': True}).encode()",
        "url = os.environ['OPENAI_BASE_URL'] + '/chat/completions'",
        "return ' '.join(urllib.request.urlopen(url, body).read().decode().split()[-1] for _ in range(2))",
    )

    def script(seen):
        return refusal(422, "extra inputs are not permitted") if "stream_options" in seen.body else "Hi"

    result = shop.play(script, [case(expect={"equals": "[DONE] [DONE]"})], code)
    assert (result.code, len(shop.server.requests)) == (0, 3), result
    assert result.run["spend"]["agent"]["unpriced_calls"] == 2


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        (refusal(401, f"Incorrect API key: {KEY}"), "answered 401"),
        (refusal(429, "no money", code="insufficient_quota"), "quota"),
        (refusal(500, "boom"), "answered 500"),
        (refusal(400, "API key not valid", status_text="API_KEY_INVALID"), "answered 400"),
        (Response({"error": {"message": "overloaded"}}), "reported an error"),
        (HANG_UP, "was lost"),
    ],
    ids=["401", "429", "500", "400 for a key", "200", "hang-up"],
)
def test_an_outage_is_an_error_whether_the_agent_apologises_or_crashes(shop, answer, why):
    result = shop.play(lambda _: answer, [case(expect={"contains": "order"})])
    assert (result.code, result.cases["a"]["outcome"]) == (3, "error"), result
    assert "model provider" in result.cases["a"]["why"]
    assert why in result.cases["a"]["why"]
    assert {trial["error"]["kind"] for trial in result.trials} != {"crashed"}
    assert not any(KEY in file.read_text() for file in result.folder.iterdir())


def test_a_request_that_the_provider_finds_wrong_is_the_agents_failure(shop):
    result = shop.play(lambda _: refusal(400, "unknown parameter"), [case(expect={"contains": "order"})])
    assert (result.code, result.cases["a"]["outcome"]) == (1, "failed")


def test_a_retry_or_a_fallback_that_succeeds_is_no_outage(shop):
    code = own_reply(
        "global PROMPT",
        "PROMPT = 'It is 09:59:59.9'",
        "try: return chat([], 'a')",
        "except OSError: PROMPT = 'It is 10:00:00.2'",
        "return anthropic([], 'a')",
    )
    result = shop.play(lambda seen: refusal(503, "busy") if seen.api == "chat" else "Hi", [case()], code)
    assert (result.code, len(result.trials)) == (0, 1), result


@pytest.mark.parametrize(
    ("status", "said", "code"),
    [(503, "no", 3), (400, "no", 1), (400, "API key expired", 3), (400, "Your credit balance is too low", 3)],
)
@pytest.mark.parametrize("when", ["ask()", "def reply(request): return ask()"], ids=["on import", "in a turn"])
def test_an_outage_that_the_client_library_raises_is_no_regression(project, serve, status, said, code, when):
    """Without the proxy, only the exception tells."""
    server = serve(lambda _: refusal(status, said))
    ask = f"""import openai
def ask(): return openai.OpenAI(base_url="{server.url}", api_key="x", max_retries=0).models.list()
"""
    files = {"gate.yaml": {"agent": FUNCTION | {"proxy": False}}, "cases/a.yaml": case()}
    project.commit({**files, "agent.py": "def reply(request): return 'Hi'"})
    project.pull_request({"agent.py": ask + when})
    assert project.run("--base", "main").code == code


@pytest.mark.parametrize(
    "variables",
    [
        {"api": "responses", "tools": [{"type": "mcp", "server_label": "a", "authorization": "TOKEN"}]},
        {"api": "responses", "tools": [{"type": "mcp", "server_label": "a", "headers": {"X-Api-Key": "TOKEN"}}]},
        {"api": "anthropic", "mcp_servers": [{"type": "url", "name": "a", "authorization_token": "TOKEN"}]},
    ],
)
def test_the_token_for_a_hosted_mcp_server_is_not_stored(shop, variables):
    code = f"\nask = reply\ndef reply(request): return ask(request | {{'variables': {variables!r}}})"
    result = shop.play(lambda _: "Hi", [case()], code.replace("TOKEN", "from-a-vault"))
    assert result.code == 0, result
    assert b"from-a-vault" in shop.server.requests[0].body
    assert not any("from-a-vault" in file.read_text() for file in result.folder.iterdir())


def test_an_answer_that_was_cut_off_is_not_scored(shop):
    result = shop.play(lambda _: Says("I will", finish="length"), [case()])
    assert "cut off" in result.cases["a"]["why"]


@pytest.mark.parametrize(
    "code",
    [
        own_reply("return 'no model'"),
        own_reply("chat([], 'a')", "return post('OTHER_URL', '/v2/converse', {'tools': []}) and 'unread'"),
    ],
    ids=["no call", "a call that cannot be read"],
)
def test_what_the_proxy_did_not_see_was_not_shown(shop, serve, code):
    other = serve(lambda _: {"output": "refund"})
    agent = FUNCTION | {"proxy": {"env": ["OTHER_URL"]}, "env": {"OTHER_URL": other.url}}
    result = shop.play(lambda _: "Hi", [case(expect={"tool_not_called": "refund"})], code, agent)
    assert result.code == 3, result
    assert "did not show its tool calls" in result.cases["a"]["why"]
    assert {asked.body for asked in other.requests} <= {b'{"tools": []}'}


def test_embeddings_pass_through_and_are_recorded_even_with_mocks(shop):
    code = own_reply("post('OPENAI_BASE_URL', '/embeddings?key=abc&v=1', {'input': 'a'})", "return chat([], 'a')")
    result = shop.play(lambda _: "Hi", [case(expect={"tool_not_called": "refund"}, mock_all=True)], code)
    assert result.code == 0, result
    first = result.trials[0]["recording"][0]
    assert (first["api"], first["path"], first["request"]) == (None, "/embeddings?v=1", {"input": "a"})
    assert shop.server.requests[0].path == "/v1/embeddings?key=abc&v=1"


def test_the_cost_limit_stops_a_runaway_turn(shop):
    settings = {"limits": {"max_cost": 0.25}, "prices": {"gpt-4o": {"input": 1000, "output": 0}}}
    result = shop.play(lambda _: Says(tools=[("find_order", {})]), [case()], **settings)
    assert "over its limit" in result.cases["a"]["why"]
    assert len(shop.server.requests) == 3


def test_a_body_over_the_limit_is_refused(shop):
    result = shop.play(lambda _: "Hi", [case()], own_reply("return chat([], 'a' * 34_000_000)"))
    assert "limit of 32 MB" in result.cases["a"]["why"]
    assert shop.server.requests == []


def test_only_a_processs_own_address_is_forwarded(shop):
    code = own_reply(
        "import http.client, urllib.parse",
        "own, statuses = urllib.parse.urlsplit(os.environ['OPENAI_BASE_URL']), []",
        "for path in ['/v1/models', '/0/OPENAI_BASE_URL/models', own.path + '/../x', own.path + '/%2e%2e/x']:",
        "    (connection := http.client.HTTPConnection(own.netloc)).request('GET', path)",
        "    statuses.append(connection.getresponse().status)",
        "return f'{own.hostname} {statuses}'",
    )
    result = shop.play(lambda _: "Hi", [case(expect={"equals": "127.0.0.1 [404, 404, 404, 404]"})], code)
    assert (result.code, shop.server.requests) == (0, []), result


def test_the_upstream_is_the_one_that_the_agent_would_have_used(shop, serve):
    first, second, third = (serve(provider(lambda _, name=name: name)) for name in ("first", "second", "third"))
    project = shop.prepare(lambda _: "from the environment", [case()])
    project.write({".env": f"OPENAI_BASE_URL={first.url}", ".env.example": f"OPENAI_BASE_URL={unused_url()}"})

    def answer(**env):
        return project.run(env=env).trials[0]["transcript"]["exchanges"][0]["reply"]["text"]

    assert answer() == "from the environment"
    assert answer(OPENAI_BASE_URL="") == "first"
    project.write({".env.local": f"HOST={second.url}\nOPENAI_BASE_URL=${{HOST}}/v1"})
    assert answer(OPENAI_BASE_URL="") == "second"
    project.write({"gate.yaml": {"agent": FUNCTION | {"env": {"OPENAI_BASE_URL": third.url}}}})
    assert answer() == "third"


def test_variables_without_a_default_stay_unset_and_an_http_proxy_is_avoided(shop):
    code = own_reply("return chat([], 'a') + json.dumps(sorted(n for n in os.environ if 'OPENAI' in n))")
    names = ["OPENAI_API_BASE", "OPENAI_API_KEY", "OPENAI_BASE_URL"]
    project = shop.prepare(lambda _: "Hi", [case(expect={"equals": f"Hi{json.dumps(names)}"})], code)
    assert project.run(env={"http_proxy": unused_url()}).code == 0


@pytest.mark.parametrize(
    ("agent", "files", "message"),
    [
        ({"type": "http", "url": "http://127.0.0.1:1/", "proxy": True}, {}, "add `start`, or remove `proxy`"),
        (FUNCTION | {"proxy": {"ignore": ["("]}}, {}, "not a regular expression"),
        (FUNCTION | {"proxy": {"env": ["MY_URL"]}}, {}, "MY_URL, which is not set"),
        (FUNCTION, {f".env.{it}": f"AZURE_OPENAI_ENDPOINT=http://127.0.0.1/{it}" for it in "ab"}, ".env.a and .env.b"),
    ],
)
def test_settings_that_cannot_work_are_refused(shop, agent, files, message):
    result = shop.prepare(lambda _: "Hi", [case()], agent=agent).write(files).run()
    assert result.code == 2, result
    assert message in result.stderr
