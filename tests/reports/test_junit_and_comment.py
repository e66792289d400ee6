"""junit.xml and comment.md, read back by parsers that are not ours."""

import re
from xml.etree import ElementTree

import junitparser
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from gate.core.run import Assurance, CaseResult, Change, Context, Finding, Rule, Run, Tracing, TrialRef, Weakening
from gate.core.text import one_line, visible
from gate.core.transcript import Exchange, Reply, ToolCall, Transcript
from gate.core.trial import CheckResult, Outcome, Side, Trial
from gate.integrations.github.workflow_commands import annotation
from gate.reports import junit, markdown
from gate.reports.markdown_text import fence, inline, row
from tests.support.github import AGENT, CONFIG

GFM = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *"`|\\*_~[]()<>&#@!$:-+=\"' \t\n\r\x00\x1b\x85\u2028\u202e\ud800\uffffé😀",
    *["```", "`" * 300, "@octocat", "#12", "GH-3", "</details>", "<!--", "]]>", "&amp;", "1.", "word", "    ", "\n\n"],
    *["https://x.example", "www.x.example", ":smile:", "::error::", "##[group]", "%0A", "deadbeef"],
    *["`a`", " `a b`, "],
]
HOSTILE = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14).map("".join)
LINKED_BY_GITHUB = re.compile(r"@|#\d|GH-\d|://|www\.|:smile:|\$")
# What Jenkins's junit-10.xsd allows, and needs, of the elements that we write.
ALLOWED = {
    "testsuites": {"name", "tests", "failures", "errors", "time"},
    "testsuite": {"name", "tests", "failures", "errors", "skipped", "time", "timestamp", "file"},
    "testcase": {"name", "classname", "time"},
    **{tag: {"type", "message"} for tag in ("failure", "error", "skipped", "flakyFailure")},
    **{tag: set() for tag in ("stackTrace", "system-out", "properties")},
    "property": {"name", "value"},
}
NEEDED = {"testsuite": {"name", "tests", "failures", "errors", "time"}, "testcase": {"name", "time"}}


def read_junit(text):
    """Each test's result by its name, once the file is shown to keep Jenkins's rules."""
    data = text.encode()
    for element in ElementTree.fromstring(data).iter():
        needed = NEEDED.get(element.tag, {"type"} if element.tag == "flakyFailure" else set())
        assert needed <= element.attrib.keys() <= ALLOWED[element.tag]
        assert re.fullmatch(r"\d+\.\d{3}", element.get("time", "0.000"))
        for attribute, tag in {"tests": "testcase", "failures": "failure", "errors": "error"}.items():
            assert attribute not in element.attrib or int(element.get(attribute)) == len(element.findall(f".//{tag}"))
    cases = [case for suite in junitparser.JUnitXml.fromstring(data) for case in suite]
    assert len({case.name for case in cases}) == len(cases)
    return {case.name: type(case.result[0]).__name__ if case.result else "Passed" for case in cases}


def regressions(text, number=1, turns=1):
    """A blocked run in which everything that someone else chooses is `text`."""
    exchange = Exchange(text, Reply(text, [ToolCall(text, {"x": text}, text)]))
    trial = Trial(
        case_id="c",
        side=Side.DRAFT,
        outcome=Outcome.FAILED,
        checks=[CheckResult("equals", Outcome.FAILED, text, turn=0)],
        transcript=Transcript([exchange] * turns),
    )
    shared = {"name": text, "file": text, "suite": text, "why": text, "outcome": Outcome.FAILED, "edited": True}
    blocked = {"change": Change.REGRESSED, "blocked_by": [Rule.REGRESSION]}
    draft = [TrialRef(Outcome.FAILED, 0, 0, text)]
    cases = [CaseResult(id=f"{text}{n}", draft=draft, **shared, **blocked) for n in range(number)]
    cases += [CaseResult(id=f"s{n}", draft=draft, change=Change.STILL_FAILING, **shared) for n in range(number)]
    run = Run(
        id="r",
        name=text,
        blocks=[Finding(Rule.REGRESSION, text, [case.id for case in cases[:number]])],
        accepted=[Finding(Rule.DROP, text)],
        warnings=[text] * number,
        notices=[text],
        assurance=Assurance([text], [text], text),
        selection=text,
        baseline_note=text,
        version=text,
        context=Context(head_sha=text, url=text),
        tracing=Tracing("https://langfuse.example/trace/", f"https://langfuse.example/trace/{text}"),
        weakened=[Weakening(text, text, text, Outcome.FAILED, text)] * number,
        cases=cases,
    )
    run.update_verdict()
    return run, lambda _: trial


def layout(page):
    return [(token.type, token.content if token.type == "html_block" else "") for token in GFM.parse(page)]


def spans(page):
    return [child for token in GFM.parse(page) for child in token.children or ()]


@given(HOSTILE)
def test_any_text_makes_valid_junit_that_still_fails(text):
    run, read = regressions(text, 2)

    assert sorted(read_junit("".join(junit.render(run, read))).values()) == ["Failure"] * 2 + ["Skipped"] * 2


@given(HOSTILE.filter(str.split))
def test_any_text_leaves_the_comments_layout_alone_and_mentions_nobody(text):
    page = markdown.comment(*regressions(text))

    assert layout(page) == layout(markdown.comment(*regressions("plain")))
    for span in spans(page):
        assert span.type in ("text", "code_inline", "strong_open", "strong_close", "link_open", "link_close") or (
            span.content in ("<sub>", "</sub>")
        )
        assert span.type != "text" or not LINKED_BY_GITHUB.search(span.content)
    assert sum(span.type == "strong_open" for span in spans(page)) == 6
    links = [span.attrs["href"] for span in spans(page) if span.type == "link_open"]
    assert all(link.startswith("https://langfuse.example/trace/") or text.startswith("https:") for link in links)


@given(HOSTILE.filter(lambda text: "`" * 17 not in text))
def test_escaped_text_reads_as_it_was_written(text):
    [block] = GFM.parse(fence(text))
    assert block.content == visible(text) + "\n"

    cells = [token for token in GFM.parse(f"| a | b |\n|-|-|\n{row(inline(text), 'last')}") if token.type == "inline"]
    shown = ["".join(span.content for span in cell.children).replace("`", "") for cell in cells[2:]]
    assert shown == [one_line(text).strip().replace("`", ""), "last"]


@given(HOSTILE)
def test_an_annotation_is_one_command(text):
    command = annotation("error", text, text, f"f{text}", 1)

    assert re.fullmatch(r"::error file=[^:,\r\n]+,line=1(,title=[^:,\r\n]+)?::[^\r\n]*\n", command)
    assert "##[" not in command


def test_a_thousand_failures_with_huge_replies_fit_and_say_where_the_rest_is():
    run, read = regressions("😀 @x\n" * 2000, 1000, turns=40)
    comment, summary = markdown.comment(run, read), markdown.summary(run, read)

    assert 20_000 < len(comment.encode()) < 59_000
    assert 2 * len(comment) < len(summary) <= len(summary.encode()) < 1024 * 1024
    assert re.search(r"… and 9\d\d more, in the job's summary or report.html", comment)
    assert comment.count("<details") == comment.count("</details>") == 3


def test_junit_is_red_whenever_the_run_is():
    failed = CaseResult(id="a", name="a", outcome=Outcome.FAILED)
    floor, drop = Finding(Rule.MIN_SCORE, "too low"), Finding(Rule.DROP, "dropped")

    def results(**fields):
        return read_junit("".join(junit.render(Run(id="r", name="n", **fields), None)))

    assert results(cases=[failed], blocks=[floor]) == {"a": "Failure", "min_score": "Failure"}
    assert results(cases=[failed], blocks=[drop]) == {"a": "Skipped", "drop": "Failure"}
    assert results(cases=[failed], unknowns=["no baseline"]) == {"a": "Skipped", "could not tell": "Error"}
    assert results(cases=[CaseResult(id="a", name="a", outcome=Outcome.ERROR)], unknowns=["x"]) == {"a": "Error"}
    assert results(load="288 requests") == {"load test": "Passed"}
    assert results(load="288 requests", blocks=[Finding(Rule.LOAD, "slow")]) == {"load": "Failure"}
    assert results() == {"no case was selected": "Skipped"}


def test_the_reports_of_a_pull_request_with_every_kind_of_case(project):
    def case(name, expect=None, **more):
        return {"name": name, "turns": [{"user": name, "expect": expect or {"contains": name}}], **more}

    flaky = AGENT.replace(
        "        return answers",
        """        reply.asked = getattr(reply, "asked", 0) + (request["message"] == "wavers")
        if request["message"] == "wavers" and reply.asked == 1:
            return "hm"
        return answers""",
    )
    long = {"name": "breaks", "turns": [{"user": "first"}, {"user": "breaks", "expect": {"contains": "breaks"}}]}
    long["turns"].append({"user": "after the failure"})
    kept = [long, case("heals"), case("stuck"), case("wavers"), case("same"), case("same")]
    kept.append(case("blind", {"tool_called": "find"}))
    project.commit(
        {
            "gate.yaml": CONFIG,
            "agent.py": flaky,
            "answers.json": '{"heals": "no", "stuck": "no"}',
            "cases/a.yaml": {"cases": [*kept, case("removed")]},
            "cases/b.yaml": case("same"),
        }
    )
    answers = '{"breaks": "ask @bob", "stuck": "no", "removed": "no"}'
    project.pull_request({"answers.json": answers, "cases/a.yaml": {"cases": [*kept, case("added")]}})

    result = project.run("--base", "main", "--repeat", 3)

    assert read_junit(result.text("junit.xml")) == {
        **dict.fromkeys(["heals", "wavers", "added"], "Passed"),
        **dict.fromkeys(["same (cases/a.yaml)", "same (cases/a.yaml) #2", "same (cases/b.yaml)"], "Passed"),
        "breaks": "Failure",
        "stuck": "Skipped",
        "blind": "Error",
    }
    tree = ElementTree.fromstring(result.text("junit.xml").encode())
    assert "ask @bob" in tree.find(".//failure").text
    assert tree.find(".//testcase[@name='wavers']/flakyFailure").get("message") == 'did not say "wavers"'
    comment = result.text("comment.md")
    assert comment.startswith("**Blocked: 1 regression; 1 case ended in error** · 6 of 9 pass (1 not every time) · ")
    assert re.search(r'\| \*\*regressed\*\* \| breaks \| (\d+)/\1 \| 0/\1 \| did not say "breaks" \|', comment)
    for said in (
        "| fixed | heals | 0/4 | 4/4 |",
        "(95% interval ",
        "pass^3 ",
        "**main** (passed), from turn 2, where they part\n\n```text\n2 user  │ breaks\n2 agent │ breaks\n```",
        " cases/a.yaml::breaks\n```",
        "Flaky: 1 case",
        "Still failing, as on main: 1 case",
        "<details open><summary>Tests that this pull request changed: 1 weakened, 1 new or edited",
        "`cases/a.yaml::removed`: deleted; **its old version would have failed**",
    ):
        assert said in comment
