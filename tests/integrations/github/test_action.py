import json
import signal
import threading

import pytest
import yaml

from tests.support.github import BROKEN, CONFIG, FILES, HARMLESS, TOKEN, Job
from tests.support.project import ROOT
from tests.support.replayed_shop import REFACTOR, commit_with_history, repeating_model

CONTAINER, HOST = (yaml.safe_load((ROOT / name).read_text()) for name in ("action.yml", "host/action.yml"))
DEFAULTS = {name: spec.get("default", "") for name, spec in CONTAINER["inputs"].items() if name != "token"}


def test_both_actions_have_the_same_inputs_and_outputs_and_the_composite_passes_each_on():
    assert HOST["inputs"] == CONTAINER["inputs"]
    assert HOST["outputs"] == {
        name: spec | {"value": f"${{{{ steps.gate.outputs.{name} }}}}"} for name, spec in CONTAINER["outputs"].items()
    }
    passed = HOST["runs"]["steps"][-1]["env"]
    for name in HOST["inputs"]:
        assert passed[f"INPUT_{name.upper().replace('-', '_')}"] == f"${{{{ inputs.{name} }}}}"


def test_a_regression_blocks_and_its_fix_updates_the_comment(job, github):
    job.pull_request(BROKEN)
    result = job.action(**DEFAULTS)

    assert result.code == 1, result
    assert result.outputs.keys() == CONTAINER["outputs"].keys()
    figures = {"verdict": "block", "score": "0.5", "baseline-score": "1", "passed": "1", "regressed": "1", "cost": ""}
    assert figures.items() <= result.outputs.items()
    for name in ("json", "junit", "html", "markdown"):
        assert result.outputs[name].startswith("gate-results/")
        assert (job.workspace.path / result.outputs[name]).is_file()
    assert job.workspace.git("status", "--porcelain") == ""
    assert [command.partition(" (draft 0/")[0] for command in result.commands] == [
        '::error file=cases/shop.yaml,line=4,title=regressed%3A refunds::did not say "refund"'
    ]
    assert github.ours[0].partition("\n\n")[2] == result.text("comment.md")
    assert result.summary.startswith("**Blocked: 1 regression** · 1 of 2 pass · score 0.50 (main 1.00)")
    assert "greets" in result.summary
    assert "greets" not in github.ours[0]

    job.pull_request(HARMLESS)
    assert job.step("run").code == 0
    [comment] = github.ours
    assert "**Passed** · 2 of 2 pass" in comment


def test_thresholds_only_tighten_and_report_only_changes_just_the_exit(project, github):
    project.commit(FILES | BROKEN | {"gate.yaml": CONFIG | {"policy": {"min_score": 0.9}}})
    job = Job(project, github)
    job.event("schedule", "main")

    result = job.action(env={"INPUT_MIN_PASS_RATE": "0.75"}, min_score=0.1, report_only="True", out="reports/a b")

    assert (result.code, result.outputs["verdict"], result.outputs["out"]) == (0, "block", "reports/a b"), result
    assert [finding["rule"] for finding in result.run["blocks"]] == ["min_score", "min_pass_rate"]
    assert {command.split()[0] for command in result.commands} == {"::warning"}
    assert github.server.requests == []


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        ({"min_score": "80%"}, 'the input `min-score` cannot be "80%"; write a number from 0 to 1'),
        ({"report_only": "yes"}, "write true or false"),
        ({"config": "nowhere/gate.yaml"}, "there is no such config file"),
        ({"shard": "1/2", "merge": "shards"}, "shard and merge cannot go together"),
        ({"update_history": "true"}, "write replay, live or false"),
        ({"shard": "1/2", "update_history": "live"}, "shard and update-history cannot go together"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_a_bad_input_is_exit_2(job, inputs, said):
    job.event("workflow_dispatch", "main")
    result = job.action(**inputs)

    assert (result.code, result.outputs["verdict"]) == (2, "error"), result
    assert said in result.stderr
    assert result.summary.startswith("**Not run: 1 problem to fix**")


def test_a_broken_config_is_annotated_and_takes_over_the_same_comment(project, github):
    config = yaml.safe_dump(CONFIG | {"name": "shop agent"})
    project.commit(FILES | {"gate.yaml": config})
    job = Job(project, github)
    job.pull_request(HARMLESS)
    assert job.action(cases="greets\n").outputs["cases"] == "1"

    job.pull_request({"gate.yaml": "polcy: {}\n" + config})
    result = job.action()

    assert result.code == 2
    assert [command.partition(",title")[0] for command in result.commands] == ["::error file=gate.yaml,line=1"]
    [comment] = github.ours
    assert 'did you mean "policy"?' in comment


def test_the_agent_gets_no_token_input_or_command_file_and_cannot_command_the_runner(job, tmp_path):
    spy = f"""
        import json, os, pathlib, sys

        def reply(request):
            pathlib.Path({str(tmp_path / "seen.json")!r}).write_text(json.dumps(dict(os.environ)))
            print("::add-mask::printed", "##[error]printed", file=sys.stderr)
            return "x\\n  ::stop-commands::a\\r::set-output name=verdict::pass\\n and ##[add-path]/tmp {TOKEN}"
    """
    odd = 'name: "a,b: 100%\\n::notice::c ##[group]"\nturns: [{user: x, expect: {equals: y}}]'
    job.pull_request({"agent.py": spy, "cases/odd, 50%.yaml": odd})
    job_env = {"ACTIONS_RUNTIME_TOKEN": "runtime-secret", "RENAMED": f"Bearer {TOKEN}", "LANGFUSE_BASE_URL": "own"}

    result = job.action(env=job_env | {"OWN": "kept"}, verbose="true", langfuse_base_url="http://127.0.0.1:9")

    seen = json.loads((tmp_path / "seen.json").read_text())
    assert (seen["OWN"], seen["LANGFUSE_BASE_URL"], seen["GATE_PR"]) == ("kept", "own", "7")
    assert [name for name in seen if name.startswith(("INPUT_", "ACTIONS_"))] == []
    assert [value for value in seen.values() if TOKEN in value or "_runner_file_commands" in value] == []
    assert (result.code, result.outputs["verdict"]) == (1, "block")
    assert len(result.commands) == 3
    assert all(line.startswith("::error file=cases/") and "##[" not in line for line in result.commands)
    assert any("file=cases/odd%2C 50%25.yaml,line=1,title=failed%3A a%2Cb%3A 100%25" in it for it in result.commands)
    written = [path.read_text() for path in result.folder.iterdir()]
    assert not any(TOKEN in text for text in (result.output, result.summary, *job.github.ours, *written))


def test_shards_post_nothing_and_the_merge_posts_once(job, github):
    job.pull_request(BROKEN)
    job.env = {"GITHUB_JOB": "shard"}
    shards = [job.action(shard=f"{index}/2") for index in (1, 2)]
    assert [shard.code for shard in shards] == [0, 0]
    assert github.writes == []

    job.env = {}
    job.pull_request(at=job.workspace.git("rev-parse", "HEAD"))
    for shard in shards:
        (job.workspace.path / "shards").mkdir(exist_ok=True)
        shard.folder.rename(job.workspace.path / "shards" / shard.folder.name)
    merged = job.action(merge="shards")
    assert (merged.code, merged.outputs["cases"]) == (1, "2"), merged
    assert "**Blocked: 1 regression**" in github.ours[0]

    assert job.action(merge="shards/shard-1").code == 2
    [comment] = github.ours
    assert "shard 2/2 is missing" in comment


def test_a_cancelled_job_reports_and_does_not_wait_for_github(job, github, serve):
    asked, released = threading.Event(), threading.Event()
    agent = serve(lambda _: (asked.set(), released.wait(100), {"reply": "late"})[-1])
    job.pull_request({"gate.yaml": {"agent": {"type": "http", "url": agent.url}}})
    env = job.environment() | {"INPUT_TOKEN": TOKEN}
    with job.workspace.start("action", env=env) as process:
        try:
            assert asked.wait(100)
            github.interfere = lambda _: released.wait(100)
            process.send_signal(signal.SIGINT)
            stdout, _ = process.communicate(timeout=100)
        finally:
            released.set()
            process.kill()

    assert process.returncode == 130
    assert "the comment was not posted: GitHub did not answer within 2 s" in stdout
    with open(env["GITHUB_OUTPUT"]) as outputs:
        assert "verdict=error\n" in outputs.readlines()


def test_a_refactor_costs_nothing_and_gets_no_annotation_for_a_failure_of_mains(project, github, serve, tmp_path):
    commit_with_history(project, serve(repeating_model()), history={"dir": str(tmp_path / "history")})
    job = Job(project, github)
    job.env = project.env
    job.pull_request(REFACTOR)
    result = job.action()
    figures = {"verdict": "pass", "cost": "0", "passed": "2", "failed": "1", "regressed": "0", "flaky": "0"}
    assert figures.items() <= result.outputs.items(), result
    assert result.outputs["score"] == result.outputs["baseline-score"] != ""
    assert result.commands == []
    assert "| same as main | hours | 5/5 in history | replayed |" in result.summary
