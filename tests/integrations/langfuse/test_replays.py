"""What Langfuse gets of replays, of main's history and of an edited case's old version."""

from tests.support.bots import case, in_repo, suite
from tests.support.replayed_shop import AGENT, commit_with_history, notes, repeating_model


def test_replays_are_marked_and_cost_nothing_and_each_case_is_in_an_experiment_once(project, serve, langfuse):
    commit_with_history(project, serve(repeating_model()))
    hub = langfuse()
    project.pull_request(notes(refunds="no"))
    result = project.run("--base", "main")
    assert (result.code, result.run["warnings"]) == (1, []), result
    assert sorted(root.trace for root in hub.roots()) == sorted(trial["trace_id"] for trial in result.trials)

    members = {(root["trace.metadata.side"], root.name): root for root in hub.roots(trial="1") if root["experiment.id"]}
    assert sorted(members) == [("baseline", "refunds"), ("draft", "hours"), ("draft", "refunds"), ("draft", "wifi")]
    assert len([root for root in hub.roots() if root["experiment.id"]]) == len(members)

    replay = members["draft", "hours"]
    call, scores = hub.trace(replay.trace)["agent"], hub.scores_of(replay.trace)
    assert "replay" in replay["trace.tags"]
    assert (call["metadata.replayed"], call.data("usage_details")["total"]) == ("true", 0)
    assert "cost: agent" not in scores
    assert scores["change"]["comment"] == "same as main; trials passed: draft replayed, baseline 5/5 in history"
    main_score = hub.scores_of(members["baseline", "refunds"]["experiment.id"])["run score"]
    assert "history of 2 cases" in main_score["comment"]


def test_an_agent_that_traces_itself_is_asked_for_no_spans_in_a_replay(project, serve, langfuse):
    agent = {"type": "python", "function": "agent.bot:reply", "proxy": {"traces_itself": True}}
    commit_with_history(project, serve(repeating_model()), agent=agent)
    langfuse()
    log = project.path.parent / "traceparents"
    noting = f"""
def reply(request, reply=reply):
    with open({str(log)!r}, "a") as log:
        print(request["metadata"]["traceparent"], file=log)
    return reply(request)
"""
    project.pull_request({"agent/bot.py": AGENT + noting})
    assert project.run("--base", "main").code == 0
    assert {line[-3:] for line in log.read_text().splitlines()} == {"-00"}


def test_mains_old_version_of_an_edited_case_has_a_trace_outside_the_experiment(project, langfuse):
    hub = langfuse()
    project.commit(in_repo(suite("hours", "wifi"), {"hours": "ok"}))
    project.pull_request({"cases/all.yaml": suite("hours", case("wifi", "Is there wifi?"))})
    result = project.run("--base", "main")
    assert result.code == 0, result
    old = hub.roots(side="baseline", purpose="old_version")
    assert {(root.data("input")[0]["content"], root["experiment.id"]) for root in old} == {("wifi", None)}
    assert {root["trace.metadata.suite"] for root in old} == {"cases"}
    assert result.run["tracing"]["traces_accepted"] == len(result.trials)
