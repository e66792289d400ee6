import csv

import pytest

from gate.cases.discovery import case_files, read_cases
from gate.cases.source import ReadContext
from tests.support.project import ROOT, SHARED, needs_shared

HELLO = "steps: [{user: hi}, {utter: utter_hi}]"


def read(project, files, env=None):
    project.write(files)
    return read_cases(ReadContext(project.path, project.path, env or {}, case_files([project.path])))


def one(case):
    return f"test_cases:\n- test_case: a\n  {case}\n"


def asserting(assertion):
    return one(f"steps:\n  - user: hi\n    assertions:\n    - {assertion}")


@needs_shared
def test_the_corpus_loads(project):
    with (SHARED / "corpus/INDEX.tsv").open() as index:
        rows = [
            row for row in csv.DictReader(index, delimiter="\t") if (row["format"], row["valid"]) == ("rasa", "yes")
        ]
    listed = project.listed(*(SHARED / "corpus" / row["path"] for row in rows))
    counts = [sum(case["file"].endswith(row["path"]) for case in listed) for row in rows]
    assert rows
    assert counts == [int(row["cases"]) for row in rows]


def test_the_example_loads(project):
    assert [case["format"] for case in project.listed("--config", ROOT / "examples/rasa")] == ["rasa"] * 5


def test_text_stays_as_typed_and_names_may_repeat(project):
    typed = ["no", "012", "9:30", "1.10", "2026-01-05", "null", "'{{ 7*7 }}'", "'  hi '"]
    steps = f"steps: [{', '.join(f'{{user: {text}}}' for text in typed)}, {{user: }}, {{bot: yes}}]"
    first, second = read(project, {"t.yml": one(steps) + f"- {{test_case: a, {HELLO}}}"}).require()
    assert [turn.user for turn in first.turns] == [text.strip("' ") for text in typed]
    assert first.turns[-1].checks[0].value == {"text": "yes"}
    assert (first.id, second.id, second.line) == ("t.yml::a", "t.yml::a#2", 4)


def test_fixtures_are_inherited_and_set_in_the_order_of_definition(project):
    files = {
        "conftest.yml": "llm_judge: {llm: {model: m}}\nfixtures: [{outer: [{a: 1}]}, {both: [{b: far}]}]",
        "x/conftest.yaml": "fixtures: [{both: [{b: near}, {c: no}]}, {unused: [{d: 1}]}]",
        "y/conftest.yml": "fixtures: [{both: [{b: sibling}]}]",
        "x/z/t.yml": "fixtures: [{own: [{a: '2'}]}]\n" + one(f"fixtures: [own, both, outer]\n  {HELLO}"),
    }
    [case] = read(project, files).require()
    slots = [(slot["name"], slot["value"]) for slot in case.setup["fixtures"]]
    assert slots == [("a", 1), ("b", "near"), ("c", "no"), ("a", "2")]
    assert case.depends_on == ("conftest.yml", "x/conftest.yaml")


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ("2026-01-05", "2026-01-05T00:00:00+00:00"),
        ("2026-01-05 09:30:00", "2026-01-05T09:30:00+00:00"),
        ("2026-01-05T09:30:00+0100", "2026-01-05T09:30:00+01:00"),
    ],
)
def test_the_mocked_clock_is_iso_text(project, typed, sent):
    file = f"fixtures:\n- f:\n  - mocked_datetime: {typed}\n" + one(f"fixtures: [f]\n  {HELLO}")
    assert read(project, {"t.yml": file}).require()[0].setup == {
        "fixtures": [{"name": "mocked_datetime", "value": sent}]
    }


def test_metadata_spans_the_run_and_the_first_definition_wins(project):
    files = {
        "a.yml": "metadata: [{web: {from: a}}, {web: {from: again}}]\ntest_cases:",
        "b.yml": "metadata: [{web: {from: b}}]\n"
        + one("metadata: web\n  steps: [{user: hi, metadata: late}, {bot: x}]"),
        "c.yml": "metadata: [{late: {n: 1}}]\ntest_cases: []",
    }
    [case] = read(project, files).require()
    assert (case.metadata, case.turns[0].metadata) == ({"from": "a"}, {"n": 1})
    assert sorted(case.depends_on) == ["a.yml", "c.yml"]


def test_the_stub_of_a_case_beats_that_of_its_file(project):
    def stub(text):
        return {"events": [], "responses": [{"text": text}]}

    def cases(*names):
        return [{"test_case": name, "steps": [{"user": "hi"}, {"bot": "x"}]} for name in names]

    stubs = {"case_one::act": stub("case"), "act": stub("file"), "far::act": stub("lent")}
    files = {
        "a.yml": {"stub_custom_actions": stubs, "test_cases": cases("case one", "case two")},
        "b.yml": {"test_cases": cases("case one", "far")},
    }
    found = read(project, files).require()
    assert [case.setup.get("stubs", {}).get("act") for case in found] == [
        stub("case"),
        stub("file"),
        None,
        stub("lent"),
    ]
    assert found[-1].depends_on == ("a.yml",)


def test_only_listed_variables_expand_and_a_secret_stays_hidden(project):
    project.env = {"CITY": "Ghent", "OTHER": "unlisted", "BANK_PASSWORD": "correct-horse"}
    file = """
        test_cases:
          - test_case: in ${CITY}
            steps:
              - user: to ${CITY} by ${OTHER}
              - user: "${CITY}"
              - user: ${BANK_PASSWORD}
              - utter: utter_hi
    """
    agent = {"type": "rasa", "url": "http://127.0.0.1:1"}
    project.write({"gate.yaml": {"agent": agent, "rasa": {"env": ["CITY", "BANK_PASSWORD"]}}, "cases/t.yml": file})
    [case] = project.listed()
    assert (case["name"], case["turns"]) == ("in ${CITY}", ["to Ghent by ${OTHER}", "${CITY}", "***"])


def test_a_listed_value_is_hidden_whatever_its_name_unless_it_is_plain_words(project):
    project.env = {"CARD": "4111 1111", "LOGIN": "ana@shop.example", "DB_PASS": "swordfish", "CITY": "São Paulo"}
    steps = "".join(f"  - user: ${{{name}}}\n" for name in project.env)
    agent = {"type": "rasa", "url": "http://127.0.0.1:1"}
    file = f"test_cases:\n- test_case: a\n  steps:\n{steps}  - utter: utter_hi\n"
    project.write({"gate.yaml": {"agent": agent, "rasa": {"env": list(project.env)}}, "cases/t.yml": file})
    assert project.listed()[0]["turns"] == ["***", "***", "***", "São Paulo"]


@pytest.mark.parametrize(
    ("file", "line", "words"),
    [
        ("fixture: []\n" + one(HELLO), 1, 'did you mean "fixtures"'),
        ("test_cases: {a: b}", 1, "must be a list"),
        ("test_cases: [hello]", 1, "must be a mapping"),
        (one("step: []"), 3, 'did you mean "steps"'),
        (one("steps: []"), 3, '"steps" is empty'),
        (one("steps: [{user: hi}]"), 2, "tests nothing"),
        (one("steps: [user:hi]"), 3, "not a step"),
        (one("steps: [{user: hi}, {uter: x}]"), 3, 'did you mean "utter"'),
        (one("steps: [{user: hi}, {utter: }]"), 3, '"utter" is empty'),
        (one("steps: [{user: hi}, {bot: ' '}]"), 3, '"bot" is empty'),
        (one("steps: [{user: {a: b}}]"), 3, "must be text"),
        (one("steps: [{user: hi}, {slot_was_set: []}]"), 3, "is empty"),
        (one("steps: [{user: hi}, {slot_was_set: [{name: a, value: b}]}]"), 3, "form of an assertion"),
        (one("steps: [{user: hi}, {flow_started: a}]"), 3, 'under "assertions"'),
        (one("steps: [{user: hi}, {assertions: [{flow_started: a}]}]"), 3, "no user step"),
        (one("steps: [{user: hi, assertion_order_enabled: true}]"), 3, "nothing to order"),
        (one("steps: [{user: '', assertions: [{flow_started: a}]}]"), 3, '"user" is empty'),
        (one("steps: [{user: hi, commands: [StartFlow(a)]}]"), 3, "dialogue-understanding"),
        (one(f"fixtures: [gone]\n  {HELLO}"), 3, 'fixture "gone" is not defined'),
        (one(f"metadata: gone\n  {HELLO}"), 3, 'metadata "gone" is not defined'),
        ("fixtures:\n- f: [{a: 1}]\n- f: [{a: 2}]\n" + one(HELLO), 3, "defined twice"),
        ("fixtures:\n- f:\n  - mocked_datetime: soon\n" + one(HELLO), 3, "is not a time"),
        ("stub_custom_actions:\n  act: {event: []}\n" + one(HELLO), 2, 'unknown key "event"'),
        (asserting("flow_start: a"), 6, 'did you mean "flow_started"'),
        (asserting("utter: a"), 6, "bot_uttered"),
        (asserting("action_executed:"), 6, "is empty"),
        (asserting("bot_uttered:\n      utter_name: a"), 7, 'indent it further, under "bot_uttered"'),
        (asserting("bot_uttered: {}"), 6, "names no message"),
        (asserting("bot_uttered: {utter_nam: a}"), 6, 'did you mean "utter_name"'),
        (asserting("bot_uttered: {text_matches: '('}"), 6, "not a regular expression"),
        (asserting("flow_started: {operator: all, flow_ids: [a, b]}"), 6, "exactly one"),
        (asserting("flow_started: {operator: some, flow_ids: [a]}"), 6, "'any' or 'all'"),
        (asserting("pattern_clarification_contains: {flow_ids: [a]}"), 6, '"operator"'),
        (asserting("generative_response_is_relevant: {utter_name: a}"), 6, '"threshold" is missing'),
        (asserting("memory_was_set: [{name: a, value: null}]"), 6, "cannot be null"),
        (asserting("tool_executed: {tool_name: a, source: mcp}"), 6, '"mcp_server" is missing'),
        (asserting("tool_executed: {tool_name: a, source: local, mcp_server: b}"), 6, "local tool"),
        (asserting("tools_within_one_turn: {calls: [], allow_extra_calls: true}"), 6, "two or more"),
    ],
)
def test_a_mistake_is_named_with_its_line(project, file, line, words):
    [problem] = read(project, {"t.yml": file}).problems
    assert words in str(problem)
    assert problem.line == line


def test_every_mistake_is_named_at_once_and_only_once(project):
    files = {"a/conftest.yml": "metadata: []", "a/1.yml": one(HELLO), "a/2.yml": one(HELLO)}
    project.write(files | {"b.yml": one("steps: [{usr: hi}, {uter: x}]")})
    result = project.gate("list", ".")
    assert result.code == 2
    assert [result.output.count(f'unknown key "{key}"') for key in ("metadata", "usr", "uter")] == [1, 1, 1]
