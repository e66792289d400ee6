"""A label's job goes by the earlier result for its commit, where that is of exactly the same test."""

import shutil

import pytest

from tests.support.github import BROKEN, CASES, CONFIG, FILES, HARMLESS, REPO, Job
from tests.support.langfuse import Langfuse
from tests.support.replayed_shop import commit_with_history, notes, repeating_model
from tests.support.server import Response

ACCEPT = "gate:accept"
# As the usual agent, but it asks a server first. That counts the messages, and can stand in for chance or an outage.
AGENT = """
    import json, os, pathlib, urllib.request

    def reply(request):
        with urllib.request.urlopen(os.environ["COUNTER"], b"") as response:
            is_lucky = json.load(response)["lucky"]
        answers = {} if is_lucky else json.loads(pathlib.Path("answers.json").read_text())
        return answers.get(request["message"], request["message"])
"""


class Workflow:
    """Each run checks out the test merge, runs the action and uploads its results, as `gate init`'s workflow does."""

    def __init__(self, project, github, serve):
        self.github, self.job, self.answer = github, Job(project, github), {"lucky": False}
        self.counter = serve(lambda _: self.answer)
        self.job.env = {"COUNTER": self.counter.url}
        github.runs = []

    def begin(self, files=None, label=None, action="labeled"):
        if label:
            self.github.pull["labels"] = [{"name": label}] * (action == "labeled")
        self.job.pull_request(files, **({"action": action, "label": {"name": label}} if label else {}))
        origin = {"head_branch": "change", "head_repository": {"id": 1, "full_name": REPO}, "event": "pull_request"}
        run = {"id": self.job.run_id, "workflow_id": 5, "head_sha": self.github.pull["head"]["sha"], **origin}
        self.github.runs.append(run | {"status": "completed"})
        self.counter.requests.clear()

    def finish(self, **inputs):
        result = self.job.action(**inputs)
        self.github.upload(self.github.runs[-1]["id"], "gate", self.job.workspace.path / "gate-results")
        return result

    def push(self, files, **inputs):
        self.begin(files)
        return self.finish(**inputs)

    def label(self, name="bug", action="labeled", **inputs):
        self.begin(None, name, action)
        return self.finish(**inputs)

    @property
    def paid(self):
        return len(self.counter.requests)


@pytest.fixture
def workflow(project, github, serve):
    project.commit(FILES | {"agent.py": AGENT})
    return Workflow(project, github, serve)


def test_a_pass_is_reported_again_in_full_and_running_the_job_again_plays(workflow, github):
    first = workflow.push(HARMLESS)
    again = workflow.label()

    assert (again.code, workflow.paid, again.outputs) == (0, 0, first.outputs), again
    assert (again.run["totals"], again.trials) == (first.run["totals"], first.trials)
    assert f"are those of workflow run {github.runs[0]['id']}" in github.ours[0]
    assert [asked.headers.get("authorization") for asked in github.storage.requests] == [None]

    workflow.label(env={"GITHUB_RUN_ATTEMPT": "2"})
    assert workflow.paid > 0


def test_a_block_stays_until_it_is_accepted_and_returns_when_the_label_goes(workflow, github):
    assert workflow.push(BROKEN).code == 1
    workflow.answer = {"lucky": True}

    blocked = workflow.label()
    assert (blocked.code, workflow.paid, len(blocked.commands)) == (1, 0, 1), blocked
    accepted = workflow.label(ACCEPT)
    assert (accepted.code, workflow.paid, accepted.run["accepted"]) == (0, 0, blocked.run["blocks"]), accepted
    assert "accepted=yes" in github.ours[0]
    removed = workflow.label(ACCEPT, "unlabeled")
    assert (removed.code, workflow.paid, removed.run["accepted"]) == (1, 0, []), removed


def test_the_label_does_not_accept_a_failing_new_case_by_reuse_either(workflow):
    workflow.push({"cases/new.yaml": "turns: [{user: x, expect: {equals: y}}]"})
    assert (workflow.label(ACCEPT).code, workflow.paid) == (1, 0)


def test_accepting_a_change_of_the_policy_plays_under_that_policy(workflow):
    workflow.push(BROKEN | {"gate.yaml": CONFIG | {"policy": {"min_score": 0.9}}})
    accepted = workflow.label(ACCEPT)

    assert [finding["rule"] for finding in accepted.run["blocks"]] == ["min_score"]
    assert workflow.paid > 0


def test_could_not_tell_is_played_again_and_does_not_undo_a_block(project, github, serve):
    def served(asked):
        return workflow.answer if asked.path == "/draft" else {"reply": "hello refund"}

    workflow, agent = Workflow(project, github, serve), serve(served)
    deployed = {"agent": {"type": "http", "url": f"{agent.url}/draft"}, "baseline": {"agent": {"url": agent.url}}}
    project.commit(FILES | {"gate.yaml": deployed})

    def label(answer, **inputs):
        workflow.answer = answer
        return workflow.label(**inputs).code

    down, good, bad = Response({}, 401), {"reply": "hello refund"}, {"reply": "hello"}
    again = {"env": {"GITHUB_RUN_ATTEMPT": "2"}}
    workflow.answer = down
    assert workflow.push(HARMLESS).code == 3
    assert [label(good), label(down, **again), label(bad), label(down, **again), label(good)] == [0, 3, 1, 3, 1]


@pytest.mark.parametrize("what", ["base", "input", "variable", "job", "untracked file"])
def test_a_result_of_another_test_is_not_used(project, github, serve, what):
    agent = CONFIG["agent"] | {"env": {"MODEL": "${MODEL:-small}"}}
    project.commit(FILES | {"agent.py": AGENT, "gate.yaml": CONFIG | {"agent": agent}})
    workflow = Workflow(project, github, serve)
    workflow.push(HARMLESS)
    if what == "base":
        project.git("checkout", "-q", "main")
        project.commit()
    workflow.begin(label="bug")
    if what == "untracked file":
        workflow.job.workspace.write({"fetched.txt": "a prompt"})
    changes = {
        "input": {"repeat": 2},
        "variable": {"env": {"MODEL": "large"}},
        "job": {"env": {"GITHUB_JOB": "other"}},
    }
    result = workflow.finish(**changes.get(what, {}))

    assert (result.code, workflow.paid > 0, len(github.storage.requests)) == (0, True, 1), result


@pytest.mark.parametrize(
    "origin",
    [
        {"workflow_id": 6},
        {"head_repository": {"id": 2}},
        {"head_sha": "0" * 40},
        {"head_branch": "x"},
        {"event": "push"},
    ],
    ids=lambda origin: next(iter(origin)),
)
def test_a_pass_that_another_kind_of_run_uploaded_is_not_used(workflow, github, origin):
    workflow.answer = {"lucky": True}
    assert workflow.push(BROKEN).code == 0
    github.runs[0] |= origin
    workflow.answer = {"lucky": False}

    assert (workflow.label().code, github.storage.requests) == (1, [])


@pytest.mark.parametrize("trouble", ["no permission", "expired", "not a zip", "trials missing"])
def test_a_result_that_cannot_be_had_is_played_again(workflow, github, trouble):
    first = workflow.push(BROKEN)
    if trouble == "trials missing":
        (first.folder / "trials.jsonl").write_text("".join(first.text("trials.jsonl").splitlines(True)[:4]))
        github.upload(github.runs[0]["id"], "gate", first.folder)
    if trouble == "not a zip":
        github.artifacts[0]["zip"] = b"PK"
    refusals = {"no permission": ("/actions/", 403), "expired": ("/zip", 410)}
    if trouble in refusals:
        route, status = refusals[trouble]
        github.interfere = lambda asked: route in asked.path and Response({}, status)
    result = workflow.label()

    assert (result.code, workflow.paid > 0) == (1, True), result
    assert ("`permissions: actions: read`" in result.stdout) == (trouble == "no permission")


@pytest.mark.parametrize("matrices", [('{"model": "a"}', '{"model": "b"}'), ("", "")], ids=["the action", "no matrix"])
def test_a_job_of_a_matrix_does_not_take_anothers_pass(workflow, github, matrices):
    def legs():
        for number, matrix in enumerate(matrices):
            workflow.answer = {"lucky": number == 1}
            result = workflow.job.action(matrix=matrix)
            github.upload(github.runs[-1]["id"], f"gate-{number}", result.folder)
            yield result.code

    workflow.begin(BROKEN)
    assert list(legs()) == [1, 0]
    workflow.begin(label="bug")
    assert (list(legs()), workflow.paid == 0) == ([1, 0], all(matrices))


def test_a_pass_does_not_come_back_when_a_later_failure_left_no_results(workflow, github):
    workflow.answer = {"lucky": True}
    assert workflow.push(BROKEN).code == 0
    workflow.answer = {"lucky": False}
    workflow.begin(label="bug")
    github.runs[-1]["conclusion"] = "failure"
    assert workflow.label().code == 1


def test_a_label_that_is_removed_during_the_run_accepts_nothing(workflow, github):
    workflow.begin(BROKEN)
    workflow.begin(label=ACCEPT)
    github.interfere = lambda _: github.pull.update(labels=[]) if workflow.paid else None
    result = workflow.finish()
    assert (result.code, result.cases["refunds"]["blocked_by"]) == (1, ["regression"]), result
    assert "accepted=no" in github.ours[0]


def test_a_merge_does_not_go_by_a_label_that_its_shards_had(workflow, github):
    workflow.begin(BROKEN)
    workflow.begin(label=ACCEPT)
    shards = "\n".join(str(workflow.job.action(shard=f"{index}/2").folder) for index in (1, 2))
    assert workflow.job.action(merge=shards).code == 0
    github.pull["labels"] = []
    assert workflow.job.action(merge=shards).code == 1


def test_a_label_waits_for_the_run_that_is_still_playing(workflow, github):
    workflow.push(HARMLESS)
    github.runs[0]["status"], uploaded, looks = "in_progress", github.artifacts.pop(), []

    def end_after_two_looks(asked):
        looks.extend([asked] * ("/actions/runs?" in asked.path))
        if len(looks) == 2 and not github.artifacts:
            github.runs[0]["status"] = "completed"
            github.artifacts.append(uploaded)

    github.interfere = end_after_two_looks
    result = workflow.label()

    assert (result.code, workflow.paid) == (0, 0), result
    assert "Waiting for an earlier run" in result.stdout


def test_shards_and_their_merge_go_by_the_merged_result(workflow):
    def run(*event):
        workflow.begin(*event)
        shards = [workflow.job.action(shard=f"{index}/2", env={"GITHUB_JOB": "shard"}) for index in (1, 2)]
        assert [shard.code for shard in shards] == [0, 0], shards
        return workflow.finish(merge="\n".join(str(shard.folder) for shard in shards))

    first = run(BROKEN | {"cases/shop.yaml": CASES.replace("contains: hello", "contains: h")})
    workflow.answer = {"lucky": True}
    again = run(None, "bug")

    assert (again.code, workflow.paid, again.outputs) == (1, 0, first.outputs), again
    assert (len(again.trials), again.run["weakened"]) == (len(first.trials), first.run["weakened"])
    assert (run(None, ACCEPT).code, workflow.paid) == (0, 0)


def test_replayed_cases_stay_replayed_and_langfuse_gets_no_trial_twice(project, github, serve):
    model, langfuse = serve(repeating_model()), Langfuse(serve)
    commit_with_history(project, model)
    workflow = Workflow(project, github, serve)
    workflow.job.env = project.env | langfuse.env
    workflow.begin(notes(refunds="never"))
    shutil.copytree(project.path / ".gate/history", workflow.job.workspace.path / ".gate/history")
    first = workflow.finish()
    calls, traces = len(model.requests), len(langfuse.roots())
    again = workflow.label(ACCEPT)

    assert (first.code, again.code, again.cases["hours"]["same_as_main"]) == (1, 0, True), again
    assert (len(model.requests), len(langfuse.roots())) == (calls, traces)
    assert again.run["tracing"]["comparison_url"] == first.run["tracing"]["comparison_url"]


def test_a_load_test_that_blocked_is_not_played_again(project, github, serve):
    load = {"in_run": True, "users": 1, "duration": 0.3, "max_p95_ms": 0.001}
    case = "load: {users: 1}\nturns: [{user: hello, expect: {contains: hello}}]"
    project.commit(FILES | {"agent.py": AGENT, "gate.yaml": CONFIG | {"load": load}, "cases/load.yaml": case})
    workflow = Workflow(project, github, serve)
    first = workflow.push(HARMLESS)
    again = workflow.label()

    assert [finding["rule"] for finding in first.run["blocks"]] == ["load"], first
    assert (again.code, workflow.paid, again.run["blocks"]) == (1, 0, first.run["blocks"]), again
