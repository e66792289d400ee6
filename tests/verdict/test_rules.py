"""The rules that block a run, and what is "could not tell", through the command."""

import re

import pytest

from tests.support.bots import answers, case, in_repo, scripted, served, suite
from tests.support.server import Response

CRASH, BUSY = Response("boom", 500), Response("", 503)


def test_a_flip_that_does_not_repeat_is_no_regression(compare):
    result = compare(suite("a", "b", "c", "d"), {"a": ["no", "ok"]}, {"b": ["no", "ok"]})
    assert result.code == 0, result
    assert [result.cases["a"][key] for key in ("outcome", "change", "flaky")] == ["passed", "unconfirmed", True]
    assert result.cases["b"]["change"] == "unchanged", "one lucky pair does not fix a case"


def test_one_more_broken_check_in_a_failing_case_is_a_regression(compare):
    cases = case("a", expect={"contains": "never", "not_contains": "rude"})
    result = compare(cases, {"a": ["rude"]}, {"a": ["kind"]})
    assert (result.code, result.cases["a"]["change"]) == (1, "regressed")


@pytest.mark.parametrize(
    ("draft", "baseline", "code", "change"),
    [
        ([CRASH], ["ok"], 1, "regressed"),
        ([CRASH], ["no"], 1, "regressed"),
        ([CRASH], [CRASH], 3, None),
        ([BUSY], ["ok"], 3, None),
        ([BUSY, CRASH, "ok"], ["ok"], 0, "unchanged"),
        ([CRASH, CRASH, CRASH, "no"], ["ok"], 1, "regressed"),
        (["no"], [BUSY], 3, None),
        (["ok"], [BUSY], 0, None),
        (["no"], ["ok", BUSY], 3, "unconfirmed"),
        (["no", BUSY], ["ok"], 3, "unconfirmed"),
    ],
)
def test_errors_are_evidence_only_where_the_draft_itself_breaks(compare, draft, baseline, code, change):
    result = compare(case("a"), {"a": draft}, {"a": baseline})
    assert (result.code, result.cases["a"]["change"]) == (code, change), result
    if baseline == [BUSY] and code == 0:
        assert "the baseline gave only errors" in result.stdout


def test_max_errors_allows_some_errors_and_never_only_errors(compare):
    policy = {"max_errors": 5}
    result = compare(suite("a", "b"), {"a": [BUSY]}, None, policy=policy)
    assert (result.code, result.cases["a"]["outcome"]) == (0, "error")
    assert [trial["attempt"] for trial in result.trials if trial["case_id"].endswith("a")] == [1, 2, 3]
    assert compare(case("a"), {"a": [BUSY]}, None, policy=policy).code == 3


def test_one_failed_trial_of_a_critical_case_blocks(compare):
    result = compare(case("a", critical=True), {"a": ["no", "ok"]}, {}, "--accept")
    assert (result.code, result.run["reasons"]) == (1, ["1 critical case failed"])


@pytest.mark.parametrize(
    ("policy", "code"), [({}, 1), ({"min_score": 0.7, "min_pass_rate": 0.7}, 0), ({"min_pass_rate": 0.71}, 1)]
)
def test_floors_pass_when_equal_and_without_them_any_failure_blocks(compare, policy, code):
    names = list("abcdefghij")
    result = compare(suite(*names), {name: ["no"] for name in names[:3]}, None, policy=policy)
    assert result.code == code, result


def test_floors_do_not_apply_to_part_of_the_cases(project):
    files = in_repo(suite("a", "b"), {"a": "ok", "b": "ok"}, policy={"min_pass_rate": 0.6})
    project.commit(files | {"cases/weak.yaml": case("weak")})
    project.pull_request({"cases/weak.yaml": case("weak", tags="known")})
    result = project.run("--base", "main")
    assert (result.code, result.cases["weak"]["change"]) == (0, "still_failing")


def test_a_drop_that_no_single_case_proves_blocks(compare):
    names = [f"c{number}" for number in range(20)]
    result = compare(suite(*names), {name: ["no", "ok"] for name in names}, {})
    assert (result.code, [block["rule"] for block in result.run["blocks"]]) == (1, ["drop"]), result


def test_repeats_report_pass_k(compare):
    result = compare(suite("a", "b"), {"a": ["ok", "no", "ok"]}, None, "--repeat", "3", limits={"concurrency": 1})
    assert result.run["totals"]["pass_k"] == pytest.approx({"1": 5 / 6, "2": 2 / 3, "3": 1 / 2})
    assert (result.code, result.cases["a"]["flaky"]) == (0, True)
    assert "pass^3 0.50" in result.stdout


def test_accept_and_report_only(project):
    project.commit(in_repo(suite("a"), {"a": "ok"}))
    project.pull_request(answers(a="no"))
    accepted = project.run("--base", "main", "--accept")
    assert (accepted.code, accepted.run["verdict"]) == (0, "pass")
    assert accepted.run["accepted"] == [
        {"rule": "regression", "text": "1 case regressed", "cases": ["cases/all.yaml::a"]}
    ]
    reported = project.run("--base", "main", "--report-only")
    assert (reported.code, reported.run["verdict"]) == (0, "block")


def test_neither_side_always_goes_first(project, serve):
    server = serve(scripted())
    files = served(server.url + "/draft", server.url + "/main", limits={"concurrency": 1})
    project.write({**files, "cases/all.yaml": suite(*map(str, range(40)))}).run()
    assert {asked.path for asked in server.requests[::2]} == {"/draft", "/main"}


def test_warns_of_what_a_pass_could_hide(compare):
    result = compare(case("a"), {"a": [CRASH, "no"]}, {"a": ["no"]})
    assert result.code == 0
    assert "no case passes on either side" in result.stdout
    assert "the draft broke in 1 attempt" in result.stdout


def test_max_errors_does_not_cover_a_critical_case(compare):
    assert compare(suite(case("a", critical=True), "b"), {"a": [BUSY]}, None, policy={"max_errors": 1}).code == 3


def test_a_missed_floor_says_when_main_misses_it_too(compare):
    policy = {"min_pass_rate": 0.9}
    both = compare(suite("a", "b"), {"a": ["no"]}, {"a": ["no"]}, policy=policy)
    assert both.run["reasons"] == ["the pass rate 0.50 is below min_pass_rate 0.9, which main misses too with 0.50"]
    draft_only = compare(suite("a", "b"), {"a": ["no", "ok"]}, {}, policy=policy)
    assert draft_only.run["reasons"] == ["the pass rate 0.50 is below min_pass_rate 0.9"]


@pytest.mark.parametrize(
    ("draft", "change"), [(["ok"], "fixed"), (["ok", "ok", "ok", "no", "ok"], "unchanged")], ids=["four", "three"]
)
def test_a_fix_takes_four_passes_running(compare, draft, change):
    assert compare(suite("a", "b"), {"a": draft}, {"a": ["no"]}).cases["a"]["change"] == change


def test_crashes_that_fresh_starts_hide_block_and_can_be_accepted(compare):
    names = list("abcde")
    crashing = {name: [CRASH, "ok", "ok"] * 50 for name in names}
    result = compare(suite(*names), crashing, {}, limits={"concurrency": 1})
    assert (result.code, [block["rule"] for block in result.run["blocks"]]) == (1, ["crashes"]), result
    assert re.fullmatch(r"the draft crashed in \d+ of \d+ conversations, and main in 0", result.run["reasons"][0])
    assert {case["outcome"] for case in result.cases.values()} == {"passed"}
    assert compare(suite(*names), crashing, {}, "--accept", limits={"concurrency": 1}).code == 0


def test_a_crash_that_is_a_regression_counts_once_and_cannot_be_accepted(compare):
    result = compare(suite("a", "b"), {"a": [CRASH]}, {})
    assert (result.run["reasons"], "could not tell" in result.text("junit.xml")) == (["1 case regressed"], False)
    assert compare(suite("a", "b"), {"a": [CRASH]}, {}, "--accept").code == 3


def test_crashes_do_not_block_on_cases_that_main_always_fails(compare):
    names = list("abcde")
    crashing = {name: [CRASH, "ok", "ok"] * 50 for name in names}
    result = compare(suite(*names, "f"), crashing, {name: ["no"] * 150 for name in names}, limits={"concurrency": 1})
    assert (result.code, result.run["blocks"]) == (0, []), result
    assert {result.cases[name]["change"] for name in names} == {"fixed"}


@pytest.mark.parametrize(("draft", "baseline"), [(CRASH, CRASH), (BUSY, "ok")], ids=["on both sides", "outages"])
def test_other_fresh_starts_do_not_block(compare, draft, baseline):
    scripts = ({"a": [first, "ok", "ok"] * 50} for first in (draft, baseline))
    assert compare(case("a"), *scripts, limits={"concurrency": 1}).code == 0
