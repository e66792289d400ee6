"""A case that main fails too can still regress, in another check. The reports must name that one."""

import shlex

import pytest

from tests.support.bots import answers, in_repo, suite
from tests.support.puppet import case, config, puppet, says

EXPECT = {"contains": "9:30", "not_contains": "idiot"}
NOTE = ("search_notes", {"query": "standup"}, ["At 9:30"])
POLITE, RUDE = says("At ten.", NOTE), says("At ten, idiot.", NOTE)


@pytest.mark.parametrize("draft", [[RUDE], [POLITE, *[RUDE] * 99]], ids=["always", "after the first trial"])
def test_names_the_check_that_regressed(project, serve, draft):
    server = serve(puppet({"a": draft}, {"a": POLITE}))
    project.write({"gate.yaml": config(server, baseline=True), "cases/a.yaml": case("a", EXPECT)})
    result = project.run("--repeat", "3")
    found = result.cases["a"]
    assert (result.code, found["change"], found["why"]) == (1, "regressed", 'said "idiot"'), result
    for text in (result.stdout, result.text("comment.md"), result.text("junit.xml")):
        assert text.index("idiot") < text.index("fails on main too: ") < text.index("did not say")
        assert "misused" not in text  # that is true only of the check that main fails too
    page = result.text("report.html")
    assert page.count(r'"why":"said \"idiot\""') > 1  # for the case, and for each trial that says it
    assert "idiot" in found["first_difference"]["detail"]


def test_names_it_against_a_recorded_baseline(project, serve):
    replies = {"a": POLITE}
    settings = config(serve(puppet(replies))) | {"baseline": {"file": "baseline.json"}}
    project.write({"gate.yaml": settings, "cases/a.yaml": case("a", EXPECT)})
    project.run(command="baseline")
    replies["a"] = RUDE
    found = project.run().cases["a"]
    assert (found["change"], found["why"]) == ("regressed", 'said "idiot"')


def test_the_replay_command_finds_the_regression_again_after_main_has_moved(project):
    base = project.commit(in_repo(suite("a", "b"), {"a": "ok", "b": "ok"}))
    project.pull_request(answers(a="sorry", b="ok"))
    printed = project.run("--base", "main", "--repeat", "2").stdout.partition("replay: ")[2].splitlines()[0]
    assert printed == f"gate run --base {base[:12]} --repeat 2 cases/all.yaml::a"
    project.git("branch", "--force", "main", "HEAD")
    again = project.run(*shlex.split(printed)[2:])
    assert (again.code, {name: it["change"] for name, it in again.cases.items()}) == (1, {"a": "regressed"})
