"""A mock with a `sequence` of answers."""

import pytest

import gate
from tests.support.bots import config, suite

AGENT = """
    def reply(request):
        answers = [request.mock("find", {"id": word}) for word in request["message"].split()]
        return " ".join(str(answer.get("error") or answer["result"]) for answer in answers)
"""
SEQUENCE = {"tool": "find", "sequence": [{"error": "timeout"}, {"returns": None}, {"returns": "{{total}}"}]}


def talk(name, *turns, **more):
    return {"name": name, "turns": [{"user": user, "expect": {"equals": reply}} for user, reply in turns], **more}


def test_each_conversation_and_each_rule_goes_through_its_own_answers_and_the_last_repeats(project):
    own = {"tool": "find", "when": {"id": "b"}, "sequence": [{"returns": 1}, {"returns": 2}]}
    cases = suite(
        talk(
            "own", ("a b", "timeout 1"), ("a a b a b", "None 40 2 40 2"), mocks=[own, SEQUENCE], variables={"total": 40}
        ),
        talk("shared", ("a a", "timeout None")),
    )
    result = project.write({**config(mocks=[SEQUENCE]), "agent/bot.py": AGENT, "cases/a.yaml": cases}).run(
        "--repeat", 3
    )
    assert [trial["outcome"] for trial in result.trials] == ["passed"] * 6, result


def test_a_sequence_survives_an_export_to_a_sheet(project):
    project.write({"a.yaml": talk("a", ("a", "timeout"), mocks=[SEQUENCE], known_failure="not yet")})
    assert project.gate("export", "csv", "a.yaml", "--out", "a.csv").code == 0
    with project.entered():
        old, new = gate.load_cases(["a.yaml", "a.csv"])
    assert (new.fingerprint(), new.known_failure, len(new.mocks[0].later)) == (old.fingerprint(), "not yet", 2)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"sequence": []}, '"sequence" is empty'),
        ({"sequence": [{"returns": 1}], "returns": 1}, "needs one answer"),
        ({"sequence": [{"returns": 1, "error": "no"}]}, "each item of `sequence` is one answer"),
        ({"sequence": [{"return": 1}]}, 'did you mean "returns"?'),
    ],
)
def test_a_wrong_sequence_is_refused(project, rule, message):
    result = project.write({"a.yaml": talk("a", ("a", "b"), mocks=[{"tool": "find", **rule}])}).gate("list", "a.yaml")
    assert (result.code, message in result.stderr) == (2, True), result
