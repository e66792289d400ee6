"""`gate import` of logs with one question and answer a line."""

import json

import pytest

from tests.support.bots import config
from tests.support.case_files import as_csv

LINES = [
    ("s1", "2026-03-01T10:02:00", "And on Sunday?", "Closed on Sunday"),
    ("s2", "2026-03-01T10:01:00", "Where are you?", "In Ulm"),
    ("s1", "2026-03-01T10:00:00", "When do you open?", "At 9:30"),
    ("", "2026-03-01T10:03:00", "Any fees?", "No fees"),
    ("", "2026-03-01T10:04:00", "Any parking?", "Two spaces"),
]


def imported(project, *arguments):
    result = project.gate("import", *arguments, "--replies", "exact")
    assert result.code == 0, result
    return {
        it["name"]: list(zip(it["turns"], [check["value"] for check in it["checks"]], strict=False))
        for it in project.listed()
    }


@pytest.mark.parametrize(
    ("file", "keys"),
    [
        ("log.jsonl", ["session_id", "timestamp", "question", "answer"]),
        ("log.jsonl", ["conversationId", "created_at", "input", "output"]),
        ("log.json", ["session", "time", "user_message", "bot_response"]),
        ("log.csv", ["Session ID", "Timestamp", "Query", "Response"]),
        ("log.jsonl", ["thread_id", "ts", "frage", "antwort"]),
    ],
)
def test_lines_are_grouped_by_session_in_the_order_of_their_times(project, file, keys):
    records = [dict(zip(keys, line, strict=True)) | {"event": "chat", "model": "m"} for line in LINES]
    texts = {
        "log.jsonl": "\n".join(map(json.dumps, records)),
        "log.json": json.dumps(records),
        "log.csv": as_csv([keys, *LINES]),
    }
    project.write(config(columns={"frage": "question", "antwort": "answer"}) | {file: texts[file]})
    assert imported(project, file) == {
        "s1": [("When do you open?", ["At 9:30"]), ("And on Sunday?", ["Closed on Sunday"])],
        "s2": [("Where are you?", ["In Ulm"])],
        "Any fees?": [("Any fees?", ["No fees"])],
        "Any parking?": [("Any parking?", ["Two spaces"])],
    }


def test_tool_calls_become_checks(project):
    line = {
        "question": "Where is it?",
        "answer": "Sent",
        "tool_calls": [{"name": "find", "arguments": {"id": 1}, "result": "sent"}],
    }
    project.write(config() | {"log.jsonl": json.dumps(line)})
    assert imported(project, "log.jsonl") == {
        "Where is it?": [("Where is it?", [{"name": "find", "arguments": {"id": 1}}])]
    }


def test_a_log_with_unknown_keys_gets_one_message(project):
    result = project.write(config() | {"log.jsonl": '{"q": "a", "a": "b"}\n' * 50}).gate("import", "log.jsonl")
    assert (result.code, result.stderr.count("`columns` in gate.yaml")) == (2, 1)


def test_the_plainest_key_is_the_question_and_times_are_compared_as_times(project):
    times = ["2026-03-01T10:00:00+02:00", "2026-03-01T09:00:00Z", "2026-03-01T09:00:00.500Z"]
    lines = [
        {"session": "s", "user": "u1", "message": "done", "query": time, "answer": "ok", "ts": time} for time in times
    ]
    project.write(config() | {"log.jsonl": "\n".join(map(json.dumps, reversed(lines)))})
    assert [user for user, _ in imported(project, "log.jsonl")["s"]] == times
