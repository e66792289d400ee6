"""Cases with `known_failure`."""

from junitparser import JUnitXml, Skipped

from tests.support.bots import answers, case, in_repo, scripted, served, suite
from tests.support.server import Response

WHY = "waits for the payments API"


def test_failing_never_blocks_whatever_the_rule(project, serve):
    server = serve(
        lambda asked: {"good": {"reply": "ok"}, "crashes": Response("", 500)}.get(
            asked.json["message"], {"reply": "no"}
        )
    )
    cases = suite("good", *(case(name, known_failure=WHY, critical=True) for name in ("fails", "crashes")))
    for settings in ({}, {"policy": {"min_pass_rate": 1, "min_score": 1}}):
        result = project.write({**served(server.url, **settings), "cases/a.yaml": cases}).run()
        assert (result.code, result.run["totals"]["failed"], result.cases["fails"]["known_failure"]) == (0, 2, WHY), (
            result
        )
        assert f"known failure: {WHY}" in result.stdout
        assert "Known failures: 2 cases" in result.text("comment.md")
        tests = [test for each in JUnitXml.fromstring(result.text("junit.xml").encode()) for test in each]
        assert [[type(it) for it in test.result] for test in tests] == [[], [Skipped], [Skipped]]


def test_an_outage_in_a_known_failure_is_still_no_pass(project, serve):
    server = serve(lambda _: Response("", 503))
    assert project.write({**served(server.url), "cases/a.yaml": case("a", known_failure=WHY)}).run().code == 3


def test_it_is_fixed_if_it_passes_four_times_running(project, serve):
    server = serve(scripted(lucky=["ok", "ok", "no"]))
    cases = suite(case("mended", known_failure=WHY), case("lucky", known_failure=WHY), case("not", known_failure=False))
    result = project.write({**served(server.url), "cases/a.yaml": cases}).run()
    assert {name: (it["change"], len(it["draft"])) for name, it in result.cases.items()} == {
        "mended": ("fixed", 4),
        "lucky": (None, 3),
        "not": (None, 1),
    }
    assert (result.code, "1 known failure now passes; remove `known_failure`" in result.stdout) == (0, True)


def test_marking_a_case_that_the_change_breaks_is_listed_as_weakened_and_can_be_made_to_block(project):
    for policy, code in (("report", 0), ("block", 1)):
        if code:
            project.git("checkout", "-q", "main")
        project.commit(in_repo(suite("a", "b"), {"a": "ok", "b": "ok"}, policy={"weakened_tests": policy}))
        cases = suite(case("a", known_failure=WHY), "b", case("new", known_failure=True))
        project.pull_request({"cases/all.yaml": cases, **answers(b="ok")})
        result = project.run("--base", "main")
        assert result.code == code, result
        assert [(it["detail"], it["old_outcome"]) for it in result.run["weakened"]] == [
            (f"marked as a known failure ({WHY})", "failed")
        ]
        assert [len(result.cases[name]["draft"]) for name in ("a", "new")] == [1, 1]
