"""The schemas take what the readers take, and refuse what they refuse."""

import json
import re
from functools import cache
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from gate.authoring.scaffold.schemas import FileKind, schema_of
from gate.authoring.scaffold.starter import STARTER_FUNCTION, starter_file
from gate.authoring.scaffold.templates import OUTLINES, as_yaml
from gate.cases.formats import native
from gate.cases.source import ReadContext, Source
from gate.config.yaml_tree import parse, typed
from gate.core.errors import InputError
from gate.core.secrets import Redactor
from gate.runner.config import parse_config
from tests.support.project import ROOT

AGENT = "agent: {type: python, function: 'a:b'}\n"
CASES = [
    ("turns: 12\nexpect: {contains: 1.10, tool_called: refund}\ntags: a\nenabled: no", True),
    ("turns: {user: true, expect: [{regex: a}, {regex: [b]}]}\nmocks: {tool: t, returns: }\nlimits:", True),
    ("turns: [hi, {user: a, expect: {semantic: good, relevant: true, grounded: }}]", True),
    ("turns: hi\nexpect: {flow_started: a, slot_was_set: [city, {name: b, value: 1}], flow_completed: c}", True),
    ("turns: hi\nexpect: {flow_started: {operator: ANY, flow_ids: a}, pattern_clarification_contains: [a]}", True),
    ("x-shared: &a [hi]\ncases: [{name: a, turns: *a, criteria: kind, threshold: '0.5'}]", True),
    ("- {name: a, script: Ask, rubric: Kind}", True),
    ("turns: hi\nexpect: {python: ['a:b', {function: 'a:c', with: {n: 1}}], json_schema: {type: object}}", True),
    ("turns: hi\nexpect: {json: {a: 1, b: {max: 2}}, tool_called: {name: t, times: {max: 1}, where: {a: x}}}", True),
    ("x-a: &a [hi]\nturns: [*a, bye]\ncriteria: kind\nmocks: [{tool: t, sequence: [{error: e}]}]", True),
    ("for_each: [{n: 5}]\nknown_failure: soon\nturns: hi\nexpect: {max_latency_ms: '{{n}}'}", True),
    ("turns: hi\nexpect: {json: {a: {mxa: 2}}}", False),
    ("turns: hi\nexpect: {python: {function: 'a:c', args: {}}}", False),
    ("turns: hi\nexpect: {tool_not_called: {name: t, times: 1}}", False),
    ("turns: hi\nexpects: {contains: a}", False),
    ("turns: [{user: hi, contains: a}]", False),
    ("turns: hi\nexpect: {contians: a}", False),
    ("turns: hi\nexpect: {contains: }", False),
    ("turns: hi\nexpect: {contains: []}", False),
    ("turns: hi\nexpect: {relevant: very}", False),
    ("turns: hi\nexpect: {relevant: false}", False),
    ("turns: hi\nexpect: {tool_called: {name: a, args: {}}}", False),
    ("turns: hi\nexpect: {contains: a}\nthreshold: 7", False),
    ("name: silent\nexpect: {contains: a}", False),
    ("cases: [{turns: hi, expect: {contains: a}}]", False),
    ("cases: [{name: a, turns: hi, expect: {contains: a}}]\ntags: [a]", False),
]
CONFIGS = [
    (AGENT + "cases: tests\nlimits: {timeout: '${N:-5}'}\nmock_all: ${M:-true}\njudge:\npolicy:", True),
    (AGENT + "policy: {weakened_tests: '${W:-block}'}\ntargets: {local: {function: 'c:d'}}", True),
    ("agent: {type: command, command: [node, a.js], env: {PORT: 80}}\nbaseline: {agent: {command: b}}", True),
    ("agent: {type: http, url: '${URL}', response: $.text}\njudge: {model: 4}\nsimulator: {temperature: 1}", True),
    ("agent: {type: prompt, model: m, prompt: p.md}\njudge: {temperature: 0}", True),
    ("agent: {type: http, url: 'http://a', mocks: true}\ntargets: {live: {mocks: false}}", True),
    (AGENT + "polcy: {}", False),
    (AGENT + "policy: {min_score: 80}", False),
    (AGENT + "limits: {timeout: soon}", False),
    (AGENT + "judge: {model: m, apikey: k}", False),
    (AGENT + "targets: {local: {functon: 'c:d'}}", False),
    ("agent: {type: python, function: 'a:b', url: 'http://a'}", False),
    ("agent: {type: pyton, function: 'a:b'}", False),
    ("agent: {type: http}", False),
]


@cache
def validator(kind):
    return Draft202012Validator(schema_of(kind))


def faults(kind, text):
    data = typed(parse(text, "file"))
    return [error.message for each in (kind, None) for error in validator(each).iter_errors(data)]


def is_read(kind, text):
    try:
        if kind is FileKind.CONFIG:
            parse_config(text, Path("gate.yaml"), "gate.yaml", {}, Redactor())
        else:
            native.read(parse(text, "file"), Source(Path("file"), "file", "file", ReadContext(Path(), Path())))
    except InputError:
        return False
    return True


@pytest.mark.parametrize(
    ("kind", "text", "good"), [(FileKind.CASE, *row) for row in CASES] + [(FileKind.CONFIG, *row) for row in CONFIGS]
)
def test_schema_and_reader_agree(kind, text, good):
    assert is_read(kind, text) == good
    assert len(faults(kind, text)) == 0 if good else len(faults(kind, text)) >= 2


def examples():
    """Every gate.yaml, suite and native case among the examples, in the docs, and written by gate."""
    for path in sorted((ROOT / "examples").rglob("*.yaml")):
        yield path.name, path.read_text()
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))):
        for text, name in re.findall(r"^```ya?ml\n(# (\S+\.yaml)\n.*?)^```", page.read_text(), re.M | re.S):
            yield Path(name).name, text
    for key, value in {"function": STARTER_FUNCTION, "object": "shop:agent", "url": "http://127.0.0.1/"}.items():
        yield "gate.yaml", starter_file("gate.yaml", key=key, value=value)
        yield "first.yaml", starter_file("first.yaml", own_agent=key != "function")
    yield from (("new.yaml", as_yaml("a", kind, it.said, it.expected)) for kind, it in OUTLINES.items())


def test_the_examples_are_valid():
    kinds = {"gate.yaml": FileKind.CONFIG, "test-suite.yaml": FileKind.SUITE}
    found = [(kinds.get(name, FileKind.CASE), text) for name, text in examples()]
    ours = [(kind, text) for kind, text in found if kind is not FileKind.CASE or is_read(kind, text)]
    assert {kind for kind, _ in ours} == set(FileKind)
    assert [(text, errors) for kind, text in ours if (errors := faults(kind, text))] == []


def test_the_command_prints_a_valid_schema(project):
    schema = json.loads(project.gate("schema").stdout)
    Draft202012Validator.check_schema(schema)
    assert Draft202012Validator(schema).is_valid({"name": "Orders", "tags": "orders"})
    assert not Draft202012Validator(schema).is_valid({"name": "Orders", "tag": "orders"})
