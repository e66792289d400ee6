"""A draft that does exactly what main did costs no model call."""

import json
import time

import pytest

import gate
from tests.replay.conftest import HELLO, ORDER, played, replay_warnings, same, shop_model
from tests.support.model import Call, Says, judgement, model, refusal

APIS = ("chat", "responses", "anthropic", "gemini")
REFUND = {
    "name": "refund",
    "mocks": [{"tool": "refund", "returns": "paid"}],
    "turns": [{"user": "Refund my order", "expect": {"contains": "paid"}}, {"user": "Thanks"}],
}
STREAMS = """
ROUTES = {
    "chat": ("OPENAI_BASE_URL", "/chat/completions", "messages"),
    "responses": ("OPENAI_BASE_URL", "/responses", "input"),
    "anthropic": ("ANTHROPIC_BASE_URL", "/v1/messages", "messages"),
    "gemini": ("GOOGLE_GEMINI_BASE_URL", "/v1beta/models/g:streamGenerateContent?alt=sse", "contents"),
}

def reply(request):
    variable, path, key = ROUTES[request["variables"]["api"]]
    said = {"role": "user", "content": "Hello", "parts": [{"text": "Hello"}]}
    body = json.dumps({"model": "gpt-4o", key: [said]} | ({} if key == "contents" else {"stream": True})).encode()
    with urllib.request.urlopen(os.environ[variable] + path, body) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        lines = response.read().decode().splitlines()
    return "".join(text_of(json.loads(line[5:])) for line in lines if line.startswith("data: {"))

def text_of(event):
    if delta := event.get("delta"):
        return delta if isinstance(delta, str) else delta.get("text", "")
    if event.get("choices"):
        return event["choices"][0]["delta"].get("content") or ""
    return "".join(it["text"] for one in event.get("candidates", ()) for it in one["content"]["parts"])
"""


def in_each_api(*cases):
    return [case | {"name": f"{case['name']} {api}", "variables": {"api": api}} for case in cases for api in APIS]


def test_a_refactor_records_main_once_and_then_calls_no_model(repo):
    cases = in_each_api(ORDER, REFUND)
    first = repo.start(cases=cases).change()
    assert (first.code, len(same(first))) == (0, len(cases)), first
    assert (len(played(first, "baseline")), played(first, "draft")) == (len(cases), [])

    second = repo.change()
    assert (second.code, len(same(second)), second.requests) == (0, len(cases), []), second
    assert {(trial["side"], trial["purpose"]) for trial in second.trials} == {("draft", "replay")}
    assert sorted(trial["replayed_calls"] for trial in second.trials) == [2] * 4 + [4] * 4
    assert second.run["spend"] == {}
    assert "refund" not in repo.ran()


def test_streams_are_replayed_as_streams(repo):
    result = repo.start(STREAMS, in_each_api(HELLO)).change()
    assert (result.code, len(same(result)), len(result.requests)) == (0, 4, 4), result

    keeps_one_piece = STREAMS.replace('return "".join(text_of', "return next(filter(None, (text_of").replace(
        '{"))\n', '{"))))\n'
    )
    broken = repo.change(code=keeps_one_piece)
    assert same(broken) == [], broken
    assert {trial["outcome"] for trial in played(broken, "draft")} <= {"passed", "failed"}


def test_a_change_to_one_tool_plays_only_the_cases_that_use_it(repo):
    repo.start().change()
    result = repo.change(code='\ndef run(name): return "on its way"')
    assert (result.code, same(result)) == (0, ["hello"]), result
    assert result.requests
    assert all("Find my order" in json.dumps(asked.json) for asked in result.requests)
    assert [trial["outcome"] for trial in played(result, "draft", ["replay"])] == ["passed"]


def test_a_prompt_agent_the_simulated_user_and_the_judge_are_replayed(repo):
    def answer(call):
        if "temperature" in call.body:
            return refusal(400, "Unsupported parameter: 'temperature'", param="temperature")
        if call.ids("c"):
            return judgement(call)
        if "You play a customer" in call.text:
            return "Thanks. [END]" if "Agent:" in call.text else "Where is my order?"
        return "It has shipped." if len(call.messages) > 2 else Says(tools=[("find_order", {})])

    server = repo.serve(model(answer))
    case = {"name": "chat", "script": "Ask about your order.", "rubric": ["Says where the order is"], "mock_all": True}
    agent = {"type": "prompt", "prompt": "prompt.md", "model": "m", "base_url": server.url}
    repo.start(cases=[case | {"limits": {"max_turns": 2}}], files={"prompt.md": "Help."}, agent=agent)
    assert same(first := repo.change()) == ["chat"], first
    paid = len(server.requests)

    second = repo.change()
    assert (second.code, same(second), len(server.requests)) == (0, ["chat"], paid), second
    assert {generation["role"] for generation in second.trials[0]["generations"]} == {"agent", "simulator", "judge"}

    reworded = repo.change(files={"prompt.md": "Help kindly."})
    assert (reworded.code, same(reworded)) == (0, []), reworded
    assert any("Help kindly." in Call(asked.json, {}).text for asked in server.requests)


def test_retries_parallel_calls_and_embeddings_are_replayed(repo):
    refused = set()

    def script(seen):
        if seen.user not in refused:
            refused.add(seen.user)
            return refusal(429, "slow down")
        time.sleep(0.2 if seen.user == "slow" else 0)
        return f"Welcome {seen.user}"

    code = """
from concurrent.futures import ThreadPoolExecutor, as_completed

def ask(text, tries=1):
    try:
        return f"{chat([], text)} after {tries}"
    except urllib.error.HTTPError as error:
        return ask(text, tries + 1) if error.code == 429 else "Sorry"

def reply(request):
    vector = post("OPENAI_BASE_URL", "/embeddings", {"model": "e", "input": "Hello"})["data"][0]["embedding"]
    with ThreadPoolExecutor() as pool:
        asked = [pool.submit(ask, text) for text in ("slow", "quick")]
        return str([vector, *(done.result() for done in as_completed(asked))])
"""
    result = repo.start(code, [HELLO], script).change()
    assert (result.code, same(result), len(result.requests)) == (0, ["hello"], 5), result
    (replay,) = played(result, "draft", ["replay"])
    assert (
        replay["transcript"]["exchanges"][0]["reply"]["text"]
        == "[[0.5], 'Welcome quick after 2', 'Welcome slow after 2']"
    )


def test_main_is_recorded_until_it_passes_and_three_times_at_most(repo):
    answers = {"Hello": iter(["No", "Welcome"])}
    never = {"name": "never", "critical": True, "turns": [{"user": "Bye", "expect": {"contains": "Welcome"}}]}
    result = repo.start(cases=[HELLO, never], script=lambda seen: next(answers.get(seen.user, iter(["No"])))).change()
    assert (result.code, same(result), len(result.requests)) == (0, ["hello", "never"], 5), result
    subjects = json.loads(result.text("plan.json"))["subjects"]
    assert [subject["played_to_record"] for subject in subjects] == [2, 3]
    assert len(played(result, "draft", ["replay"])) == 5


def test_a_replay_takes_as_long_as_the_model_took(repo):
    def script(seen):
        time.sleep(0.3)
        return shop_model(seen)

    hurried = {"name": "hurried", "turns": [{"user": "Hi", "expect": {"max_latency_ms": 200}}]}
    result = repo.start(cases=[HELLO, hurried], script=script).change()
    assert same(result) == ["hello", "hurried"], result
    assert all(it["transcript"]["exchanges"][0]["latency_ms"] >= 300 for it in played(result, "draft", ["replay"]))


@pytest.mark.parametrize("options", [["--no-replay"], ["--repeat", "2"]])
def test_some_options_play_every_case_live(repo, options):
    result = repo.start().change(*options)
    assert (result.code, same(result), played(result, "draft", ["replay"])) == (0, [], []), result
    assert len({trial["case_id"] for trial in played(result, "draft")}) == 2


def test_the_api_can_switch_replay_off(repo):
    repo.start().change()
    with repo.project.entered():
        runs = [gate.run(base="main", all=True, replay=replay) for replay in (True, False)]
    assert [[case.same_as_main for case in run.cases] for run in runs] == [[True, True], [False, False]]


def test_new_and_edited_cases_are_played_live(repo):
    repo.start().change()
    edited = ORDER | {"turns": [*ORDER["turns"], {"user": "Thanks"}]}
    result = repo.change(
        files={
            "cases/a.yaml": {
                "cases": [
                    HELLO,
                    edited,
                    HELLO | {"name": "new", "turns": [{"user": "Hi", "expect": {"contains": "W"}}]},
                ]
            }
        }
    )
    assert (result.code, same(result), replay_warnings(result)) == (0, ["hello"], []), result


def test_a_resumed_run_plays_nothing_twice(repo):
    first = repo.start().change()
    plan = json.loads(first.text("plan.json"))
    unsettled = [subject | {"same_as_main": False, "played_to_record": 0} for subject in plan["subjects"]]
    (first.folder / "plan.json").write_text(json.dumps(plan | {"replays_pending": True, "subjects": unsettled}))
    lines = first.text("trials.jsonl").splitlines(keepends=True)
    (first.folder / "trials.jsonl").write_text("".join(lines[:-1]))  # as if it was killed before the last replay

    resumed = repo.project.run("--base", "main", "--all", "--resume", out=first.folder)
    assert (resumed.code, len(resumed.trials), len(repo.server.requests)) == (0, 4, len(first.requests)), resumed
    assert same(resumed) == ["hello", "order"]
    assert [subject["played_to_record"] for subject in json.loads(resumed.text("plan.json"))["subjects"]] == [1, 1]
