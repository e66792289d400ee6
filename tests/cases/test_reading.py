import resource

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from gate.config.yaml_tree import parse, typed
from gate.core.errors import InputError
from tests.support.bots import case, config, served, suite

CASE = "name: café\nturns:\n  - user: ça va?\n    expect: {contains: très}\n"


def test_scalars_stay_as_typed(project):
    texts = ["no", "012", "9:30", "1.10", "2026-01-05", "null", "~", "true", "1e3", "0x1F"]
    turns = "".join(f"  - user: {text}\n    expect:\n      contains: {text}\n" for text in texts)
    (listed,) = project.write({"a.yaml": f"name: 007\nturns:\n{turns}"}).listed("a.yaml")
    assert (listed["id"], listed["turns"]) == ("a.yaml::007", texts)
    assert [check["value"] for check in listed["checks"]] == [[text] for text in texts]


def test_variables_fill_the_case_and_other_braces_stay(project):
    text = """
        variables: {shop: Acme, price: 1.10, trick: "{{shop}}"}
        turns:
          - user: "{{shop}} {{ price }} {{trick}} {{other}} {shop} ${HOME}"
            expect: {contains: "{{shop}}"}
        """
    (listed,) = project.write({"a.yaml": text}).listed("a.yaml")
    assert listed["turns"] == ["Acme 1.10 {{shop}} {{other}} {shop} ${HOME}"]
    assert listed["checks"][0]["value"] == ["Acme"]


def test_a_file_reads_the_same_however_it_was_saved(project):
    saved = {
        "bom.yaml": CASE.encode("utf-8-sig"),
        "crlf.yml": CASE.replace("\n", "\r\n").encode(),
        "utf16.yaml": CASE.encode("utf-16"),
        "windows.YAML": CASE.encode("cp1252"),
        "marked.yaml": f"---\n{CASE}---\n".encode(),
        "anchors.yaml": b"x-hi: &hi {user: \xc3\xa7a va?}\ncases:\n- name: caf\xc3\xa9\n"
        b"  turns: [{<<: *hi, expect: {contains: tr\xc3\xa8s}}]",
        "tabs.json": b'{\n\t"name": "caf\\u00e9",\n\t"description": "\\ud83d\\ude00",\n'
        b'\t"turns": [{"user": "\\u00e7a va?", "expect": {"contains": "tr\\u00e8s"}}]\n}',
    }
    listed = project.write({f"cases/{name}": data for name, data in saved.items()}).listed("cases")
    assert [(case["name"], case["turns"], case["checks"][0]["value"]) for case in listed] == [
        ("café", ["ça va?"], ["très"])
    ] * len(saved)


BROKEN = {
    "misspelt": ("turns:\n  - user: hi\n    expects: {contains: a}", 3, 'did you mean "expect"?'),
    "check": ("turns:\n  - user: hi\n    expect:\n      contians: a", 4, 'did you mean "contains"?'),
    "indent": ("turns:\n  - user: hi\n    expect:\n    contains: a", 4, 'indent it under "expect"'),
    "twice": ("name: a\nturns: [hi]\nname: b", 3, 'duplicate key "name"'),
    "syntax": ("name: a\nturns:\n  - user: a: b", 3, "quote a text"),
    "tab": ("name: a\nturns:\n\t- user: a", 3, "not tabs"),
    "unclosed": ('name: a\nturns:\n  - user: "hi\n', 3, "close the quote"),
    "nothing": ("name: a\nturns: [hi]", 1, "tests nothing"),
    "no-turns": ("name: a\nexpect: {contains: a}", 1, "no conversation"),
    "empty-check": ("turns: [hi]\nexpect:\n  contains: []", 3, "is empty"),
    "empty-text": ("turns: [hi]\nexpect:\n  contains: #1", 3, "is empty"),
    "regex": ("turns: [hi]\nexpect:\n  regex: (a", 3, "not a regular expression"),
    "repeats": ("turns: [hi]\nexpect:\n  regex: (a{9999}){9999}", 3, "repeats more than the limit"),
    "type": ("turns: [hi]\nenabled: maybe\nexpect: {contains: a}", 2, '"enabled" cannot be "maybe"'),
    "template": ("turns:\n  - user: {{name}}", 2, "quote a text"),
    "mock": ("turns: [hi]\nmocks:\n  - tool: a", 3, "`returns` or `error`"),
    "empty": ("# to do", 1, "holds no case"),
    "control": ("name: a\nturns: [\x07]", 2, "control character"),
}


def test_names_every_broken_file_at_once_and_plays_nothing(project, serve):
    server = serve(lambda _: {"reply": "ok"})
    project.write({**served(server.url), "cases/good.yaml": case("good")})
    project.write({f"cases/{name}.yaml": text for name, (text, _, _) in BROKEN.items()})
    result = project.run("good")
    assert (result.code, server.requests) == (2, [])
    for name, (_, line, said) in BROKEN.items():
        lines = [text for text in result.stderr.splitlines() if f"cases/{name}.yaml:{line}:" in text]
        assert any(said in text for text in lines), (name, result.stderr)


@pytest.mark.parametrize(
    ("files", "arguments", "said"),
    [
        ({"gate.yaml": None}, [], "gate init"),
        ({"cases/a.yaml": None}, [], "there are no cases"),
        (config(cases="tests"), [], '"tests" matches no file'),
        ({"cases/a.yaml": case("a", enabled=False)}, [], "no case is on"),
        ({}, ["--repeat", "0"], "--repeat"),
        ({}, ["--tag", "smok"], 'did you mean "smoke"?'),
        ({}, ["nobody"], 'no path, suite or case matches "nobody"'),
        (served("http://127.0.0.1:9/", "http://localhost:9"), [], "nothing to compare"),
        ({}, ["--shard", "3/2"], "--shard"),
        ({}, ["--base", "main"], "needs a git repository"),
        (config(polcy={}), [], 'gate.yaml:6:1: unknown key "polcy"; did you mean "policy"?'),
        (config(policy={"min_score": 80}), [], "gate.yaml:7:3"),
        (config(agent={"type": "htp"}), [], 'did you mean "http"?'),
        (config(agent={"type": "http", "ulr": "x"}), [], 'did you mean "url"?'),
        (config(agent={"type": "http", "url": "${AGENT_URL}"}), [], "AGENT_URL is not set"),
        (config(), [], 'gate.yaml:3: there is no module "agent.bot"'),
        (served("http://127.0.0.1:9", "http://127.0.0.1:9"), [], "nothing to compare"),
    ],
)
def test_bad_usage_and_config_exit_2(project, files, arguments, said):
    project.write({**served("http://127.0.0.1:9"), "cases/a.yaml": case("a", tags="smoke")}).write(files)
    result = project.run(*arguments)
    assert result.code == 2, result
    assert said in result.stderr


def test_a_secret_is_needed_only_once_a_case_needs_it(project, serve):
    url = serve(lambda _: {"reply": "ok"}).url
    judge = {"model": "m", "base_url": url, "api_key": "${JUDGE_KEY}"}
    project.write(served("${URL:-" + url + "}", judge=judge))
    project.write({"cases/a.yaml": suite("plain", case("judged", criteria=["Is kind"]))})
    assert project.run("plain").code == 0
    assert "JUDGE_KEY is not set" in project.run(env={"JUDGE_KEY": ""}).stderr


def test_the_limits_on_input_hold_under_a_memory_cap(project):
    bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
        f"a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 10)}]\n" for level in range(1, 12)
    )
    chain = "a0: &a0 [x]\n" + "".join(f"a{level}: &a{level} [*a{level - 1}]\n" for level in range(1, 200))
    files = {
        "large.yaml": (b"#" * 20_000_001, "limit of 20 MB"),
        "deep.yaml": (b"[" * 1_000_000, "limit of 64"),
        "chain.yaml": (chain, "limit of 64"),
        "bomb.yaml": (bomb, "limit of 1,000,000 nodes"),
        "loop.yaml": ("a: &a [*a]", "names no anchor"),
        "many.yaml": ("x-case: &c {name: a}\ncases: [" + "*c," * 200_001 + "]", "limit of 200,000 cases"),
    }
    project.write({name: content for name, (content, _) in files.items()})
    result = project.gate("list", *files, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)))
    assert result.code == 2
    for line, (name, (_, said)) in zip(result.stderr.splitlines(), files.items(), strict=True):
        assert name in line
        assert said in line


DATA = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**18), 10**18) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=20), inner),
    max_leaves=15,
)


@given(st.lists(DATA, min_size=1))
def test_reads_back_what_a_yaml_writer_wrote(data):
    class Quoting(yaml.SafeDumper):
        pass

    Quoting.add_representer(str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, '"'))
    assert typed(parse(yaml.dump(data, Dumper=Quoting), "a.yaml")) == data


@given(st.text("a: -\n\t[]{},'\"&*!|>#<%?\\é\x00", max_size=40))
def test_any_text_is_read_or_refused_with_a_line(text):
    problems = ()
    try:
        parse(text, "a.yaml")
    except InputError as error:
        problems = error.problems
    assert all(problem.line and problem.remedy for problem in problems)
