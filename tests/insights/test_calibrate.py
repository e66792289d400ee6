import json

import pytest

from gate.insights.calibration import measure, rate
from gate.insights.labelled import read_rows
from tests.support.model import calls, judgement, model
from tests.support.project import SHARED, needs_shared


def rows(*groups):
    """Each group is how many, their label, and what the judge will say."""
    lines = [
        json.dumps({"user": "Well?", "reply": f"<{says}>", "source": "A fact.", "label": label})
        for number, label, says in groups
        for _ in range(number)
    ]
    return "\n".join(lines)


@pytest.fixture
def calibrate(project, serve):
    server = serve(
        model(lambda call: "Hm." if "<junk>" in call.last else judgement(call, int("<no>" not in call.last)))
    )
    config = {
        "agent": {"type": "command", "command": "cat"},
        "judge": {"model": "m", "base_url": server.url},
        "prices": {"m": {"input": 1, "output": 1}},
    }

    def run(text, *arguments):
        return project.write({"gate.yaml": config, "rows.jsonl": text}).gate("calibrate", "rows.jsonl", *arguments)

    run.server = server
    return run


def test_figures_and_disagreements(calibrate):
    text = rows((20, True, "yes"), (5, True, "no"), (10, False, "yes"), (15, False, "no"))
    result = calibrate(text, "--json", "--min-kappa", 0.4)
    found = json.loads(result.stdout)
    assert result.code == 0, result
    assert (found["agreement"]["value"], found["kappa"]) == (0.7, 0.4)
    assert (found["false_passes"]["value"], found["false_fails"]["value"]) == (0.4, 0.2)
    assert [row["line"] for row in found["disagreements"]] == list(range(21, 36))
    assert not any("label" in call.text for call in calls(calibrate.server))


def test_a_judge_that_always_says_yes_is_called_out(calibrate):
    result = calibrate(rows((18, True, "yes"), (2, False, "yes")), "--min-kappa", 0.1)
    assert result.code == 1
    for words in ("says yes to everything", "90%", "kappa 0.00 is below 0.1", "rows.jsonl:19  false pass"):
        assert words in result.stdout, result


def test_rows_that_could_not_be_judged_never_make_a_pass(calibrate):
    result = calibrate(rows((2, True, "yes"), (2, False, "no"), (1, False, "junk")), "--min-kappa", 0.5)
    assert result.code == 3
    assert "judged 4 of 5 rows" in result.stdout


def test_bad_rows_are_all_named_before_any_call(calibrate):
    bad = ["{oops", '{"label": 0.5}', '{"label": true}', '{"label": true, "user": "a", "reply": "b"}']
    result = calibrate("\n".join([rows((1, True, "yes")), *bad, '{"label": true, "messages": [1]}']))
    assert (result.code, calibrate.server.requests) == (2, [])
    assert [line.split(":")[2] for line in result.stderr.splitlines()] == ["2", "3", "4", "5", "6"]


@pytest.mark.parametrize(
    "call_and_result",
    [
        [
            {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "find", "arguments": '{"id": 7}'}}]},
            {"role": "tool", "tool_call_id": "1", "content": "shipped"},
        ],
        [
            {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "find", "input": {"id": 7}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "shipped"}]},
        ],
    ],
    ids=["tool_calls", "tool_use blocks"],
)
def test_the_judge_sees_the_greeting_and_the_tool_calls_of_a_row(calibrate, call_and_result):
    messages = [
        {"role": "agent", "content": "Welcome."},
        {"role": "user", "content": "Where is it?"},
        *call_and_result,
        {"role": "note", "content": "Not a part of the conversation."},
        {"role": "assistant", "content": "On its way."},
    ]
    result = calibrate(json.dumps({"label": True, "criteria": "Looks the order up", "messages": messages}))
    assert result.code == 0, result
    (call,) = calls(calibrate.server)
    assert [json.loads(line) for line in call.last.splitlines() if line.startswith("{")] == [
        {"user": ""},
        {"agent": "Welcome."},
        {"user": "Where is it?"},
        {"tool_call": "find", "arguments": {"id": 7}, "result": "shipped"},
        {"agent": "On its way."},
    ]


def test_intervals_match_published_values():
    # Newcombe (1998), Statistics in Medicine 17, table II: the score method.
    assert rate(81, 263).interval == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert rate(0, 20).interval == pytest.approx((0, 0.1611), abs=1e-4)


def test_what_is_said_of_useless_judges_and_labels():
    assert "says no to everything" in measure([(True, False), (False, False)]).warning
    assert "better than chance" in measure([(a, b) for a in (True, False) for b in (True, False)] * 10).warning
    assert measure([(True, True)] * 10).kappa is None
    assert measure([(True, True), (False, False)] * 10).warning is None


@needs_shared
def test_public_data_reads_as_it_stands():
    begin = read_rows(SHARED / "data/begin_wow_grounded.jsonl", None)
    assert (len(begin), sum(row.label for row in begin)) == (200, 100)
    airline = read_rows(SHARED / "data/tau_airline_gpt4o_transcripts.jsonl", begin[0].test)
    assert (len(airline), sum(row.label for row in airline)) == (40, 20)
    assert all(call.result is not None for row in airline for call in row.transcript.tool_calls())
