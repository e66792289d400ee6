"""gate import langfuse, and the settings that it shares with the export."""

import json

import pytest
import yaml

from gate.authoring.capture.from_langfuse import transcript_of
from gate.core.errors import InputError
from gate.integrations.langfuse.credentials import read_credentials, switched_on


def seen(name, given, output, *, trace="t1", parent=None, kind="SPAN", second=0, **more):
    """An observation as the API gives it, with raw strings."""
    given, output = (text if isinstance(text, str | None) else json.dumps(text) for text in (given, output))
    return {
        "id": f"{trace}-{name}",
        "traceId": trace,
        "sessionId": "s/1",
        "parentObservationId": parent and f"{trace}-{parent}",
        "type": kind,
        "name": name,
        "startTime": f"2026-01-01T00:00:{second:02}.000Z",
        "input": given,
        "output": output,
        **more,
    }


def user(text):
    return {"role": "user", "content": text}


def said(text):
    return {"role": "assistant", "content": text}


SESSION = [
    seen("chat", {"args": ["I am Bob Roe. Refund me"], "kwargs": {}}, "Which order?"),
    seen("chat", [user("Refund me"), said("Which order?"), user("012")], {"reply": "Refunded."}, trace="t2", second=5),
    seen("model", [user("rewritten")], said("inner"), trace="t2", parent="chat", kind="GENERATION", second=6),
    seen(
        "refund", {"args": [], "kwargs": {"id": "012"}}, {"ok": True}, trace="t2", parent="chat", kind="TOOL", second=7
    ),
    seen("cleanup", None, None, trace="t3", second=9),
]


@pytest.mark.parametrize("version", ["4.60.0", "3.225.4"])
def test_a_session_becomes_a_case(shop, langfuse, version):
    hub = langfuse(version)
    hub.observations = SESSION
    project = shop(langfuse={"mask": "Bob Roe"})
    result = project.gate("import", "langfuse", "--session", "s/1", "--name", "refund", "--mocks")
    assert result.code == 0, result
    assert "1 trace showed no answered message: t3" in result.stderr
    case = yaml.safe_load((project.path / "cases/imported/refund.yaml").read_text())
    assert [turn["user"] for turn in case["turns"]] == ["I am ***. Refund me", "012"]
    assert case["turns"][1]["expect"]["tool_called"] == [{"name": "refund", "arguments": {"id": "012"}}]
    assert case["mocks"] == [{"tool": "refund", "when": {"id": "012"}, "returns": {"ok": True}}]


def test_a_trace_that_is_still_on_its_way_is_waited_for_and_its_case_passes(shop, langfuse):
    hub = langfuse()
    project = shop(["where is parcel 42"])
    trace = project.run().trials[0]["trace_id"]
    late = iter([{"data": [], "meta": {}}])
    hub.trouble = lambda asked: next(late, None) if trace in asked.path else None
    result = project.gate("import", "langfuse", "--trace", trace, "--wait", 60, "--name", "parcel")
    assert (result.code, "is not there yet" in result.stderr) == (0, True), result
    replayed = project.run("parcel", env={"LANGFUSE_TRACING_ENABLED": "false"})
    assert (replayed.code, replayed.run["tracing"]) == (0, None), replayed
    assert replayed.trials[0]["transcript"]["exchanges"][0]["user"] == "where is parcel 42"


def test_what_cannot_be_imported_says_why(project, langfuse):
    langfuse().observations = SESSION
    for arguments, env, code, text in [
        ([], {}, 2, "give either --trace ID or --session ID"),
        (["--trace", "t9", "--wait", 0], {}, 2, "Langfuse has no trace t9"),
        (["--trace", "t3"], {}, 2, "shows no user message that was answered"),
        (["--trace", "t1"], {"LANGFUSE_SECRET_KEY": "sk-lf-wrong"}, 3, "it answered 401"),
    ]:
        result = project.gate("import", "langfuse", *arguments, env=env)
        assert (result.code, text in result.stderr) == (code, True), result
    assert not list(project.path.rglob("*.yaml"))


CALL = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "look", "arguments": '{"n": 1}'}}]}
LOOKED = [user("Hi"), CALL, {"role": "tool", "tool_call_id": "1", "content": "found"}]


@pytest.mark.parametrize(
    ("observations", "turns"),
    [
        ([seen("a", "1.10", "9:30")], [("1.10", "9:30", [])]),
        ([seen("a", '"Hi"', '"Hello"')], [("Hi", "Hello", [])]),
        ([seen("a", {"question": "Hi", "user": "u1"}, {"answer": "Hello", "n": 2})], [("Hi", "Hello", [])]),
        ([seen("a", {"args": [{"message": "Hi"}], "kwargs": {}}, said("Hello"))], [("Hi", "Hello", [])]),
        (
            [seen("a", {"messages": [{"type": "human", "content": "Hi"}]}, {"messages": [user("Hi"), said("Hello")]})],
            [("Hi", "Hello", [])],
        ),
        (
            [seen("a", [user("A"), said("B"), user("C")], {"choices": [{"message": said("D")}]}, kind="GENERATION")],
            [("A", "B", []), ("C", "D", [])],
        ),
        (
            [
                seen("a", None, None),
                seen("b", [user("Hi")], CALL, parent="a", kind="GENERATION", second=1),
                seen("c", LOOKED, said("Hello"), parent="a", kind="GENERATION", second=2),
            ],
            [("Hi", "Hello", [("look", {"n": 1}, "found")])],
        ),
        ([seen("a", "Hi", "Hello", parent="a")] * 2, [("Hi", "Hello", [])]),
        ([seen("a", [1, None, {"role": 7}], "[" * 10_000)], []),
    ],
)
def test_the_shapes_that_applications_trace(observations, turns):
    exchanges = transcript_of(observations)[0].exchanges
    assert turns == [
        (turn.user, turn.reply.text, [(call.name, call.arguments, call.result) for call in turn.reply.tool_calls or ()])
        for turn in exchanges
    ]


def test_the_variables_are_read_as_the_sdk_reads_them():
    keys = {"LANGFUSE_PUBLIC_KEY": "pk\n", "LANGFUSE_SECRET_KEY": " sk"}
    assert (read_credentials(keys).url, read_credentials(keys).is_cloud) == ("https://cloud.langfuse.com", True)
    keys |= {"LANGFUSE_HOST": "http://ann:pw@127.0.0.1:1/lf/", "LANGFUSE_BASE_URL": ""}
    assert (read_credentials(keys).url, read_credentials(keys).token) == ("http://127.0.0.1:1/lf", "cGs6c2s=")
    assert read_credentials(keys | {"LANGFUSE_BASE_URL": "http://127.0.0.1:2"}).url == "http://127.0.0.1:2"
    assert not switched_on(keys | {"LANGFUSE_TRACING_ENABLED": "False"})
    for name, value in [("LANGFUSE_HOST", "127.0.0.1"), ("LANGFUSE_HOST", "http://[::"), ("LANGFUSE_TIMEOUT", "nan")]:
        with pytest.raises(InputError, match=name):
            read_credentials(keys | {name: value})
