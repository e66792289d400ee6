"""How the terminal, the comment, JUnit and the page compare a run with main."""

import re
from xml.etree import ElementTree

import pytest

from tests.support.bots import answers, case, in_repo, served, suite
from tests.support.browser import chromium, opened
from tests.support.project import Project
from tests.support.replayed_shop import REFACTOR, commit_with_history, notes, repeating_model
from tests.support.server import Server

WORSE, OWN_RULE = "This change made it worse", "This breaks a rule of yours"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Pull requests to an agent that has history, by what they do."""
    server = Server(repeating_model())
    project = commit_with_history(Project(tmp_path_factory.mktemp("against-main") / "project"), server)
    changes = {"refactor": REFACTOR, "harmless": notes(refunds="ok, gladly"), "mistake": notes(refunds="no")}
    results = {}
    for name, files in changes.items():
        project.pull_request(files)
        results[name] = project.run("--base", "main")
    server.stop()
    return results


def reports(result):
    """The terminal's, the comment and the page's header, without their markup."""
    header = re.sub(r"<.*?>", "", result.text("report.html").partition("<header")[2].partition("</header>")[0])
    return [result.stdout, result.text("comment.md").replace("`", ""), header.replace("&#39;", "'")]


def figures_on_page(result):
    """The cells of the page's table of both sides, row by row."""
    table = result.text("report.html").partition('id="against-main"')[2].partition("</table>")[0]
    return [re.findall(r">([^<]+)</t[hd]>", row) for row in table.split("<tr>")[1:]]


def junit(result):
    """The tag and type of each test's result, by its name. A test that passed has none."""
    tests = ElementTree.fromstring(result.text("junit.xml")).iter("testcase")
    return {test.get("name"): [(found.tag, found.get("type")) for found in test] for test in tests}


def test_a_refactor_is_the_same_as_main_and_claims_no_trial(runs):
    result = runs["refactor"]
    assert result.code == 0, result
    for text in reports(result):
        assert "3 of 3 cases are the same as on main. No trial was played live." in text
        assert "The agent's model calls: 0 paid, " in text
        assert not re.search("No regression proven|Cost a trial|Latency:|p95", text)
    assert re.search(r"✓ hours +1.00  same as main\n", result.stdout)
    assert re.search(r"✗ wifi +0.00  failed, same as main  main 0/5 in history, draft replayed\n", result.stdout)
    assert "expected:" not in result.stdout
    assert "| failed, same as main | wifi | 0/5 in history | replayed |" in result.text("comment.md")
    assert junit(result) == {"hours": [], "refunds": [], "wifi": [("skipped", "skipped")]}


def test_a_pass_says_what_it_cost_and_on_what_it_rests(runs):
    result = runs["harmless"]
    assert result.code == 0, result
    ruled_out, trials = result.run["assurance"]["ruled_out"], result.run["totals"]["trials"]
    for text in reports(result):
        assert f"No regression proven in {trials} trials. 2 of 3 cases are the same as on main." in text
        assert f"Ruled out, going by main's last 5 trials of each case: {'; '.join(ruled_out)}." in text
    for text in reports(result)[:2]:
        assert re.search(r"Cost a trial: \$0.12 \(main \$0.12\)\. Latency: median .+ \(main .+\), p95 ", text)
    names, main, draft = figures_on_page(result)
    assert names == ["Cost a trial", "Tokens a trial", "Median latency", "p95 latency"]
    assert (main[:3], draft[:3]) == (["Main", "$0.12", "120"], ["Draft", "$0.12", "120"])
    assert "`$0.12` (main `$0.12`)" in result.text("comment.md")
    assert result.stdout.endswith("\nPassed\n")


def test_a_regression_is_called_worse_and_rules_nothing_out(runs):
    result = runs["mistake"]
    assert result.code == 1, result
    for text in reports(result):
        assert WORSE in text
        assert not re.search(f"{OWN_RULE}|No regression proven|Ruled out", text)
    assert result.stdout.endswith("\nBlocked: 1 case regressed\n")
    assert result.cases["refunds"]["first_difference"]["kind"] == "prompt"


def test_the_page_filters_and_explains_cases_that_are_the_same_as_main(runs):
    with chromium() as browser, opened(browser, runs["mistake"].folder / "report.html") as page:
        assert page.inner_text(".reasons") == f"{WORSE}: 1 case regressed"
        page.get_by_role("button", name=re.compile("^same as main", re.IGNORECASE)).click()
        assert page.locator(".row .name").all_inner_texts() == ["wifi", "hours"]
        page.click(".step.model summary")
        page.wait_for_selector(".step.model p.muted")
        detail = page.text_content("#detail")
        for said in (
            "not played live",
            "did exactly what main did",
            "In main's history, 0 of 5 passed",
            "Replay 1",
            "at no cost",
        ):
            assert said in detail


def test_a_rule_of_the_users_is_kept_apart_from_a_regression(project):
    project.commit(in_repo(suite("hours", "refunds"), {"hours": "ok", "refunds": "ok"}))
    with_new_case = {"cases/new.yaml": case("wifi")}
    project.pull_request(with_new_case)
    for text in reports(project.run("--base", "main")):
        assert (OWN_RULE in text, WORSE in text) == (True, False)
        assert "Note: main has no history" in text

    project.pull_request(with_new_case | answers(hours="ok"))
    both = project.run("--base", "main")
    regression, new_case = both.run["reasons"]
    for text in reports(both):
        assert f"{WORSE}: {regression}" in text
        assert f"{OWN_RULE}: {new_case}" in text


def test_a_rise_in_cost_is_a_failed_test_of_its_own(project, serve):
    url = serve(lambda asked: {"reply": "ok", "cost": 0.5 if asked.path == "/draft" else 0.1}).url
    config = served(f"{url}/draft", f"{url}/main", policy={"max_cost_increase": 0.5})
    result = project.write(config | {"cases/all.yaml": suite("hours", "refunds")}).run()
    assert result.code == 1, result
    assert junit(result) == {"hours": [], "refunds": [], "max_cost_increase": [("failure", "max_cost_increase")]}
    assert all("Cost a trial: $0.50 (main $0.10)." in text for text in reports(result)[:2])
    assert [row[:2] for row in figures_on_page(result)[1:]] == [["Main", "$0.10"], ["Draft", "$0.50"]]
    for text in reports(result):
        assert (OWN_RULE in text, WORSE in text) == (True, False)


def test_a_rise_in_crashes_fails_junit_although_every_case_passed_in_the_end(project):
    crashing = """
        import pathlib

        def reply(request):
            mark = pathlib.Path(__file__).parents[2] / f"crashed-{request['message']}"
            if not mark.exists():
                mark.touch()
                raise RuntimeError("every other time")
            mark.unlink()
            return "ok"
    """
    project.commit(in_repo(suite("hours", "refunds"), {"hours": "ok", "refunds": "ok"}, limits={"concurrency": 1}))
    project.pull_request({"agent/bot.py": crashing})
    result = project.run("--base", "main")
    assert junit(result) == {"hours": [], "refunds": [], "crashes": [("failure", "crashes")]}, result
    assert all(WORSE in text for text in reports(result))
