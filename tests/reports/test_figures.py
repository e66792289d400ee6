"""Figures that stand side by side must agree with each other and with the verdict."""

from tests.support.model import judgement, model
from tests.support.puppet import case, config, puppet, says
from tests.support.server import Response

YES, NO = says("yes"), says("no")
WANTS_YES = {"contains": "yes"}


def play(project, server, cases, *arguments, **settings):
    return project.write({"gate.yaml": config(server, **settings), "cases/all.yaml": {"cases": cases}}).run(*arguments)


def test_a_score_under_1_is_explained_where_every_case_passes(project, serve):
    names = "abcde"
    server = serve(puppet(dict.fromkeys(names, YES) | {"a": [NO, *[YES] * 99]}, dict.fromkeys(names, YES)))
    result = play(project, server, [case(name, WANTS_YES) for name in names], baseline=True)
    assert "5 of 5 pass (1 not every time) · score 0.80 on the first try (main 1.00)" in result.text("comment.md")
    assert "5 of 5 cases passed (1 not every time)" in result.stdout
    assert "Average score 0.80 on the first try" in result.stdout


def test_a_rubric_that_just_misses_its_threshold(project, serve):
    judge = {"model": "m", "api_key": "none", "base_url": serve(model(lambda call: judgement(call, [1, 0]))).url}
    rubric = "- Answers (79.9%)\n- Is polite (20.1%)"
    cases = [{"name": "a", "turns": [{"user": "a"}], "rubric": rubric, "threshold": 0.8}]
    result = play(project, serve(puppet({"a": YES})), cases, judge=judge)
    for text in (result.stdout, result.text("comment.md"), result.text("junit.xml"), result.cases["a"]["why"]):
        assert "rubric score 0.799 is below 0.80" in text
    assert "Average score 0.799, acceptable" in result.stdout


def test_a_floor_that_is_just_missed_and_a_half(project, serve):
    names = "abcdefgh"
    server = serve(puppet(dict.fromkeys(names, YES) | dict.fromkeys("abc", NO)))
    cases = [case(name, WANTS_YES) for name in names]
    assert "Average score 0.63," in play(project, server, cases).stdout
    result = play(project, server, cases, policy={"min_score": 0.63})
    assert "the score 0.625 is below min_score 0.63" in result.stdout
    assert "Average score 0.625," in result.stdout
    assert "score 0.625 ·" in result.text("comment.md")


def test_a_change_of_score_says_so_if_it_leaves_out_new_cases(project, serve):
    server = serve(puppet({"a": YES, "b": NO}, {"a": YES, "b": Response({}, 404)}))
    project.commit({"gate.yaml": config(server, baseline=True), "cases/a.yaml": case("a", WANTS_YES)})
    project.pull_request({"cases/b.yaml": case("b", WANTS_YES)})
    said = project.run("--base", "main", "--all").stdout
    assert "Average score 0.50, failing; main 1.00, change +0.00 in the cases that both sides played" in said
