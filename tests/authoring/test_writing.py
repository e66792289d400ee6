"""A case made from a conversation reads back the same, and that conversation passes it."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.authoring.capture.conversations import case_from_transcript, changing_tools, key_words
from gate.authoring.writing import file_stem, read_back, to_yaml, write_case
from gate.config.text_file import decode
from gate.config.yaml_tree import parse, typed
from gate.core.errors import InputError
from gate.core.json_data import matches
from gate.core.secrets import Redactor
from gate.core.transcript import Exchange, Reply, ToolCall, Transcript
from gate.core.trial import Outcome, Side, Trial
from gate.play.scoring import score_trial

TRICKY = [
    "no",
    "012",
    "9:30",
    "1.10",
    "1e5",
    "null",
    "~",
    "",
    "<<",
    "a: b",
    "#x",
    " x\n",
    "a\r\nb",
    "\x85",
    "\x1a",
    "é😀",
]
texts = st.sampled_from(TRICKY) | st.text() | st.text(" \n\t:#-'\"ab{}")
data = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e50, 1e50).map(lambda x: round(x, 9)) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)
calls = st.builds(ToolCall, st.sampled_from(["a", "b", "c", ""]), st.dictionaries(st.sampled_from("xy"), data), data)
exchanges = st.builds(Exchange, texts.filter(str.strip), st.builds(Reply, texts, st.lists(calls, max_size=4)))


def said(user, text, *tool_calls):
    return Exchange(user, Reply(text, list(tool_calls)))


def outcome(case, transcript):
    trial = Trial(case_id="", side=Side.DRAFT, transcript=transcript)
    asyncio.run(score_trial(trial, read_back(to_yaml(case), "case.yaml"), None, 0.8, None))
    return trial.outcome


@given(data)
def test_data_reads_back_the_same(value):
    text = decode(to_yaml({"value": value}, "a comment\rof: two lines").encode(), "file")
    assert typed(parse(text, "file")) == {"value": value}


@given(st.lists(exchanges, min_size=1, max_size=3), st.sampled_from(["words", "exact"]), st.booleans())
def test_a_conversation_passes_its_own_case(turns, replies, every_reply):
    transcript = Transcript(turns)
    case = case_from_transcript("x", transcript, replies=replies, every_reply=every_reply)
    assert outcome(case, transcript) is Outcome.PASSED


def test_other_arguments_or_another_answer_fail():
    with_tool = case_from_transcript("x", Transcript([said("hi", "ok", ToolCall("find", {"id": "A-1"}))]))
    assert outcome(with_tool, Transcript([said("hi", "ok", ToolCall("find", {"id": "A-2"}))])) is Outcome.FAILED
    without = case_from_transcript("x", Transcript([said("When?", "We open at 9:30.")]))
    assert outcome(without, Transcript([said("When?", "The doors open at 9:30!")])) is Outcome.PASSED
    assert outcome(without, Transcript([said("When?", "We open at 10.")])) is Outcome.FAILED


def test_each_call_finds_its_own_result_among_the_mocks():
    prose = "one two three four five six seven eight"
    made = [
        ToolCall("search", {}, "all"),
        ToolCall("search", {"city": "Oslo"}, "some"),
        ToolCall("search", {"city": "Oslo", "day": 3}, "one"),
        ToolCall("ask", {"query": prose}, "first"),
        ToolCall("ask", {"query": prose + " nine"}, "second"),
    ]
    mocks = case_from_transcript("x", Transcript([said("hi", "ok", *made)]))["mocks"]
    for call in made:
        first = next(m for m in mocks if m["tool"] == call.name and matches(m.get("when", {}), call.arguments))
        assert first["returns"] == call.result


def test_a_tool_whose_answer_changes_is_named():
    made = [ToolCall("get", {"id": 1}, "open"), ToolCall("get", {"id": 1}, "shut"), ToolCall("put", {}, 1)]
    assert changing_tools(Transcript([said("hi", "ok", *made)])) == ["get"]


def test_masked_and_wordy_arguments_are_not_checked():
    arguments = {"id": 7, "token": "***", "note": "the customer asked us twice to look into this matter"}
    case = case_from_transcript("x", Transcript([said("hi", "ok", ToolCall("f", arguments)), Exchange("bye")]))
    assert case["turns"] == [{"user": "hi", "expect": {"tool_called": [{"name": "f", "arguments": {"id": 7}}]}}]


def test_key_words_are_the_facts():
    reply = "Certainly!\n1. Order A-7 goes to Oslo for 59.90 euros (request 9f1c2a7e9f1c2a7e9f1c, 12:01:07)."
    assert key_words(reply, "Where does order A-7 go?") == ["Oslo", "59.90"]
    assert key_words("Frames have 5 years, and the rest 2 years.", "How long?") == ["5 years", "2 years"]


@pytest.mark.parametrize(
    ("name", "stem"),
    [("../../etc/x", "etc-x"), ("Test Suite", "test-suite-case"), ("???", "case"), ("返金 NUL", "返金-nul")],
)
def test_file_names_are_safe(name, stem):
    assert file_stem(name) == stem


def test_nothing_is_overwritten_and_secrets_are_masked(tmp_path):
    redactor = Redactor({"API_KEY": "sk-123456789"})
    case = {"name": "Key sk-123456789", "turns": ["use sk-123456789"], "expect": {"contains": "x"}}
    paths = [write_case(case, tmp_path, redactor, comment="sk-123456789") for _ in range(2)]
    assert [path.name for path in paths] == ["key.yaml", "key-2.yaml"]
    assert "sk-123" not in paths[0].read_text()
    with pytest.raises(InputError, match="exists already"):
        write_case(case, tmp_path, redactor, path=paths[0])
    with pytest.raises(InputError, match="tests nothing"):
        write_case({"name": "empty", "turns": ["hi"]}, tmp_path, redactor)
