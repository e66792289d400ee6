from tests.support.server import unused_url

RUSH = {"name": "rush", "load": {"users": 4, "requests": 1}, "turns": [{"user": "hi"}]}
HELLO = {"name": "hello", "turns": [{"user": "hi", "expect": {"contains": "ok"}}]}


def agent(seconds):
    return f"import time\n\ndef reply(request):\n    time.sleep({seconds})\n    return 'ok'\n"


def config(**load):
    return {"agent": {"type": "python", "function": "agent:reply"}, "load": load}


def test_a_slowdown_blocks_once_every_round_confirms_it(project, load):
    settings = config(max_slowdown=0.5) | {"policy": {"false_block_rate": 0.2}}
    project.commit({"gate.yaml": settings, "agent.py": agent(0), "cases/rush.yaml": RUSH})
    project.pull_request({"agent.py": agent(0.15)})
    result = load("--base", "main")

    assert result.code == 1, result
    (test,) = result.load["tests"]
    assert (test["requests"], test["baseline"]["requests"], result.load["requests"]) == (4, 4, 4)
    assert (test["slowdowns"][0]["state"], len(test["slowdowns"][0]["rounds"])) == ("confirmed", 5)

    accepted = load("--base", "main", "--accept")
    assert (accepted.code, len(accepted.load["accepted"])) == (0, 1), accepted


def test_a_slowdown_within_the_margin_passes_with_no_further_round(project, load):
    project.commit({"gate.yaml": config(max_slowdown=3), "agent.py": agent(0.1), "cases/rush.yaml": RUSH})
    project.pull_request({"agent.py": agent(0.13)})
    result = load("--base", "main")

    assert result.code == 0, result
    assert [found["state"] for found in result.load["tests"][0]["slowdowns"]] == ["within_margin"] * 2


def test_the_baseline_is_loaded_only_for_a_margin_and_must_then_answer(project, serve, load):
    draft, main = serve(lambda _: {"reply": "ok"}), serve(lambda _: {"reply": "ok"})
    settings = {"agent": {"type": "http", "url": draft.url}, "baseline": {"agent": {"url": "${MAIN}"}}}
    project.write({"gate.yaml": settings, "cases/rush.yaml": RUSH})

    assert (load(env={"MAIN": main.url}).code, main.requests) == (0, [])
    result = load("--max-slowdown", 0.2, env={"MAIN": unused_url()})
    assert result.code == 3, result
    assert "could not be compared with the baseline" in result.stdout


def test_a_run_holds_load_cases_to_the_limits_of_the_base_commit(project, load):
    files = {"agent.py": agent(0), "cases/rush.yaml": RUSH, "cases/hello.yaml": HELLO}
    project.commit({"gate.yaml": config(in_run=True, max_p95_ms=50), **files})
    project.pull_request({"gate.yaml": config(in_run=True, max_p95_ms=60_000), "agent.py": agent(2)})
    result = load("--base", "main", command="run")

    assert result.code == 1, result
    assert [finding["rule"] for finding in result.run["blocks"]] == ["load"]
    assert (list(result.cases), result.load["requests"]) == (["hello"], 4)
    assert "over the limit of 50 ms" in result.text("comment.md")


def test_one_shard_plays_the_load_test_and_the_merged_run_keeps_it(project, load):
    files = {"agent.py": agent(2), "cases/rush.yaml": RUSH, "cases/hello.yaml": {"cases": [HELLO, HELLO]}}
    project.commit({"gate.yaml": config(in_run=True, max_p95_ms=50), **files})
    first, second = (load("--shard", f"{number}/2", command="run") for number in (1, 2))
    merged = load(second.folder, first.folder, command="merge")

    assert (first.code, first.load["requests"], second.load) == (0, 4, None), first
    assert (merged.code, merged.load) == (1, first.load), merged
