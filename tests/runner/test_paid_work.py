"""A judge's fault repeats only the judging, and a run resumes after a limit is raised."""

import os
import signal
import threading

import pytest

from tests.support.bots import case, scripted, served, suite
from tests.support.model import judgement, model, refusal
from tests.support.server import Response


def judged(*names):
    return suite(*(case(name, criteria=["Helps"]) for name in names))


def with_judge(agent, judge, **settings):
    prices = {"m": {"input": 1000, "output": 2000}}  # a call costs $0.14
    keys = {"model": "m", "base_url": judge.url} | settings.pop("judge_keys", {})
    return served(agent.url, judge=keys, prices=prices, **settings)


def said(server):
    return sorted(asked.json["message"] for asked in server.requests)


@pytest.mark.parametrize("fault", [refusal(401, "bad key"), refusal(500, "oops"), "no JSON here"])
def test_a_judges_fault_never_plays_a_conversation_again(project, serve, fault):
    agent, judge = serve(scripted()), serve(model(lambda _: fault))
    first = project.write({**with_judge(agent, judge), "cases/a.yaml": judged("a", "b")}).run()
    assert (first.code, said(agent)) == (3, ["a", "b"]), first
    assert project.run("--resume", out=first.folder).code == 3

    judge.respond = model(judgement)
    project.write(with_judge(agent, judge, judge_keys={"api_key": "the-right-key"}))
    resumed = project.run("--resume", out=first.folder)
    assert (resumed.code, said(agent), resumed.run["totals"]["passed"]) == (0, ["a", "b"], 2), resumed
    assert resumed.trials[-1]["transcript"]["exchanges"][0]["reply"]["text"] == "ok"


def test_what_the_judge_has_answered_is_not_asked_again(project, serve):
    answers = [judgement, lambda _: refusal(401, "a blip"), judgement]
    agent, judge = serve(scripted()), serve(model(lambda call: answers.pop(0)(call)))
    cases = suite(case("a", expect={"semantic": "It agrees"}, criteria=["Helps"]))
    result = project.write({**with_judge(agent, judge), "cases/a.yaml": cases}).run()
    assert (result.code, len(agent.requests), len(judge.requests), len(result.trials)) == (0, 1, 3, 1), result


def test_a_conversation_that_was_stored_masked_is_not_judged_that_way(project, serve):
    agent, judge = serve(scripted(a=["ok, card 4111"])), serve(model(lambda _: refusal(401, "bad key")))
    first = project.write({**with_judge(agent, judge, mask=[r"\d{4}"]), "cases/a.yaml": judged("a")}).run()
    judge.respond = model(lambda call: judgement(call, 0 if "4111" in call.text else 1))
    assert project.run("--resume", out=first.folder).code == 1


def test_a_conversation_whose_judging_was_interrupted_is_kept(project, serve):
    asked = threading.Event()
    agent, judge = serve(scripted()), serve(model(lambda _: asked.set() or refusal(429, "wait", {"retry-after": 60})))
    project.write({**with_judge(agent, judge), "cases/a.yaml": judged("a")})
    with project.start("run", "--out", out := project.new_out()) as process:
        assert asked.wait(90)
        os.kill(process.pid, signal.SIGTERM)
        assert process.wait(60) == 143
    judge.respond = model(judgement)
    assert (project.run("--resume", out=out).code, said(agent)) == (0, ["a"])


@pytest.mark.parametrize("commit", [False, True])
def test_the_runs_limit_can_be_raised_and_what_was_spent_still_counts(project, serve, commit):
    agent, judge = serve(lambda _: {"reply": "ok", "cost": 0.1}), serve(model(judgement))
    save = project.commit if commit else project.write
    project.commit(
        {**with_judge(agent, judge, limits={"max_run_cost": 0.3, "concurrency": 1}), "cases/a.yaml": judged(*"abcd")}
    )
    first = project.run()
    assert (first.code, said(agent), len(judge.requests)) == (3, ["a", "b"], 1), first

    save(with_judge(agent, judge, limits={"max_run_cost": 5, "concurrency": 4, "timeout": 300}))
    resumed = project.run("--resume", out=first.folder)
    assert (resumed.code, said(agent), len(judge.requests)) == (0, list("abcd"), 4), resumed
    assert sum(usage["known_cost"] for usage in resumed.run["spend"].values()) == pytest.approx(4 * 0.24)


@pytest.mark.parametrize(("low", "high"), [({"max_cost": 0.15}, {"max_cost": 1}), ({"max_messages": 2}, {})])
def test_a_cases_own_limit_can_be_raised(project, serve, low, high):
    agent = serve(lambda _: {"reply": "ok", "cost": 0.1})

    def cases(limits):
        return {"cases/a.yaml": suite("a", {**case("b"), "turns": ["b", *case("b")["turns"]], "limits": limits})}

    first = project.write({**served(agent.url), **cases(low)}).run()
    agent.requests.clear()
    assert (first.code, project.run("--resume", out=first.folder).code, said(agent)) == (3, 3, [])
    assert (project.write(cases(high)).run("--resume", out=first.folder).code, said(agent)) == (0, ["b", "b"])


@pytest.mark.parametrize("change", [{"policy": {"max_errors": 5}}, {"judge_keys": {"model": "other"}}])
def test_what_a_run_measures_cannot_change_along_with_a_limit(project, serve, change):
    agent, judge = serve(scripted()), serve(model(lambda _: refusal(401, "bad key")))
    first = project.write({**with_judge(agent, judge), "cases/a.yaml": judged("a")}).run()
    refused = project.write(with_judge(agent, judge, limits={"timeout": 9}, **change)).run("--resume", out=first.folder)
    assert (refused.code, "the config" in refused.stderr) == (2, True), refused


@pytest.mark.parametrize("name", ["catalog.json", "accounts.csv", "call_history.jsonl", "faq.pdf"])
def test_data_is_told_from_the_agents_own_files_by_who_wrote_it(project, serve, name):
    def agent(_):
        project.write({"orders.json": str(len(server.requests))})
        return Response("", 503)

    server = serve(agent)
    project.commit({**served(server.url), "cases/a.yaml": case("a")})
    first = project.write({name: "one", "orders.json": "none"}).run()
    server.respond = scripted()
    assert f"{name} changed" in project.write({name: "two"}).run("--resume", out=first.folder).stderr
    assert project.write({name: "one"}).run("--resume", out=first.folder).code == 0
