import json
import threading
import urllib.request

import pytest

from tests.support.bots import config, suite
from tests.support.server import sse

FIND = [{"tool": "find", "when": {"id": "A-1"}, "returns": "mocked"}, {"tool": "pay", "error": "declined"}]


def case(name, reply=None, **keys):
    expect = {"equals": reply} if reply else {"not_contains": "never"}
    return {"name": name, "turns": [name], "mocks": FIND, "expect": expect, **keys}


def recorded(result, name):
    trial = [trial for trial in result.trials if trial["case_id"].endswith(f"::{name}")][-1]
    found = trial["transcript"]["exchanges"][0]["reply"]["tool_calls"]
    return [(call["name"], call["error"] or call["result"], call["mocked"]) for call in found]


def test_a_python_agent_asks_for_mocks(project, play):
    project.write(
        {
            "agent.py": """
                import json
                from concurrent.futures import ThreadPoolExecutor

                def reply(request):
                    json.dumps(request)
                    name = request["message"]
                    real = {"name": "find", "arguments": {"id": "A-1"}, "result": "real"}
                    if name == "asks":
                        return request.mock("find", {"id": "A-1"})["result"] + " " + request.mock("pay")["error"]
                    if name == "mixed":
                        assert request.mock("find", {"id": "B-2"}) == {"mocked": False}
                        found = request.mock("find", {"id": "A-1"})["result"]
                        shown = [{"name": "log"}, real | {"arguments": {"id": "B-2"}}, real | {"result": found}]
                        return {"reply": "done", "tool_calls": shown}
                    if name == "threads":
                        with ThreadPoolExecutor(8) as pool:
                            answers = pool.map(lambda n: request.mock("find", {"id": f"A-{n % 2}"}), range(40))
                            return "".join(str(int(answer["mocked"])) for answer in answers)
                    while name == "endless":
                        request.mock("pay")
                    return {"reply": "done", "tool_calls": [real]} if name == "goes around" else "done"
            """
        }
    )
    cases = [case("asks", "mocked declined"), case("threads", "01" * 20)]
    cases += [case(name) for name in ("mixed", "hides", "endless", "goes around")]
    result = play(None, cases, limits={"concurrency": 1})  # nothing with a mock of `find` is played after the last

    assert result.code == 3, result
    assert [found["outcome"] for found in result.cases.values()] == ["passed"] * 3 + ["error"] * 3
    assert recorded(result, "asks") == [("find", "mocked", True), ("pay", "declined", True)]
    assert recorded(result, "mixed") == [("log", None, False), ("find", "real", False), ("find", "mocked", True)]
    assert recorded(result, "goes around") == [("find", "real", False)]
    assert "called the real tool" in result.cases["goes around"]["why"]
    assert "may have been real" in result.cases["hides"]["why"]
    assert "over 500 tool calls" in result.cases["endless"]["why"]


def test_a_command_asks_in_lines_of_json(project, play):
    project.write(
        {
            "agent.sh": """
                while read -r request; do
                  echo '{"mock": {"name": "find", "arguments": {"id": "A-1"}}}'
                  read -r answer
                  [ "$answer" = '{"mocked": true, "result": "mocked"}' ] && echo '{"reply": "got it"}'
                done
            """
        }
    )
    result = play(None, [case("asks", "got it")], agent={"type": "command", "command": "sh agent.sh"})
    assert result.code == 0, result
    assert recorded(result, "asks") == [("find", "mocked", True)]


def test_a_served_agent_gets_each_conversations_own_mocks(play, serve):
    together = threading.Barrier(4, timeout=60)

    def agent(asked):
        url = asked.json["metadata"]["mock_url"]
        assert asked.headers["x-gate-mock-url"] == url
        if asked.json["message"] != "first":  # the first trial with a mock plays alone
            together.wait()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(url, json.dumps({"name": "find", "arguments": {}}).encode()) as answer:
            return {"reply": json.load(answer)["result"]}

    names = ["first", *"abcd"]
    cases = [case(name, f"for {name}", mocks=[{"tool": "find", "returns": f"for {name}"}]) for name in names]
    result = play(None, cases, agent={"type": "http", "url": serve(agent).url, "mocks": True})
    assert result.code == 0, result
    assert recorded(result, "c") == [("find", "for c", True)]


def test_an_agent_that_takes_no_mocks(play, serve):
    server = serve(lambda _: {"reply": "done"})
    agent = {"type": "http", "url": server.url}
    refused = play(None, [case("own mocks")], agent=agent)
    assert (refused.code, server.requests) == (2, [])
    assert "mocks: true" in refused.stderr

    result = play(None, [case("plain", mocks=[])], agent=agent, mocks=FIND)
    assert result.code == 0, result
    assert result.stdout.index("Tools: real") < result.stdout.index("plain")
    assert any("its tools are real" in warning for warning in result.run["warnings"])


def test_a_baseline_that_takes_no_mocks_is_not_sent_a_case_that_has_them(play, serve):
    draft, main = (serve(lambda _: {"reply": "done", "tool_calls": []}) for _ in range(2))
    agent = {"type": "http", "url": draft.url, "mocks": True}
    result = play(None, [case("pays")], agent=agent, baseline={"agent": {"url": main.url, "mocks": False}})
    assert (len(draft.requests), main.requests) == (1, []), result
    assert "its tools would be real" in result.text("trials.jsonl")


REFUND = {"tool_calls": [{"name": "refund", "arguments": {"id": 1}}]}


@pytest.mark.parametrize(
    "answer",
    [
        REFUND | {"reply": "Sorry", "error": "overloaded"},
        [REFUND, {"type": "error"}],
        {"reply": "ok", "tool_calls": ["refund"]},
    ],
    ids=["an error beside it", "a stream that breaks", "only its name"],
)
def test_a_real_call_is_not_repeated_however_it_is_shown(project, serve, answer):
    server = serve(lambda _: sse(answer) if isinstance(answer, list) else answer)
    cases = suite(*(case(name, mocks=[{"tool": "refund", "when": {"id": 1}, "returns": 1}]) for name in "abc"))
    agent = {"type": "http", "url": server.url, "mocks": True}
    result = project.write({**config(agent=agent), "cases/a.yaml": cases}).run()
    assert (result.code, len(server.requests), "FOR REAL" in result.output) == (3, 1, True), result
