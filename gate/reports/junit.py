"""Writes junit.xml. It agrees with the verdict, and conforms to Jenkins's junit-10.xsd, the strictest schema."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from xml.etree import ElementTree

from junit_xml import TestCase, TestSuite

from gate.core.run import CaseResult, Rule, Run
from gate.core.text import CUT, one_line, visible
from gate.core.trial import Outcome, ReadTrial, Side, Trial
from gate.reports import wording
from gate.reports.excerpts import conversation, example_trial, findings, log_end, place_of, repo_path, turns_to_show
from gate.reports.managed import versions

_BATCH = 200  # cases held in memory at once
_TEXT_BYTES = 14_000_000  # shared by the cases that did not pass: GitLab reads no file over 30 MB
_LONGEST_TEXT = 20_000
_FLOORS = (Rule.MIN_SCORE, Rule.MIN_PASS_RATE)


@dataclass(slots=True)
class Test:
    """`result` is failure, error, skipped, or "" for a pass. Without `case`, it stands for the run as a whole."""

    name: str
    result: str
    kind: str
    message: str
    case: CaseResult | None = None
    seconds: float = 0.0


def render(run: Run, read: ReadTrial) -> Iterator[str]:
    suites: dict[str, list[Test]] = {}
    for case in run.cases:
        suites.setdefault(one_line(case.suite) or "cases", []).append(test_of_case(run, case))
    if own := tests_of_run(run):
        suites.setdefault("gate", []).extend(own)
    tests = [test for suite in suites.values() for test in suite]
    _name_uniquely(tests)
    explained = sum(bool(test.result or (test.case and test.case.flaky)) for test in tests)
    room = min(_LONGEST_TEXT, _TEXT_BYTES // max(explained, 1) // 2)

    yield '<?xml version="1.0" encoding="utf-8"?>\n'
    counts = _counts(tests)
    del counts["skipped"]  # the schema has it on a suite only
    yield _opening("testsuites", name=one_line(run.name), **counts)
    started = datetime.fromtimestamp(run.started, UTC).strftime("%Y-%m-%dT%H:%M:%S")
    properties = _properties(run)
    for name, suite in suites.items():
        files = {test.case.file for test in suite if test.case}
        first = suite[0].case
        file = {"file": visible(repo_path(run, first))} if first and len(files) == 1 else {}
        yield _opening("testsuite", name=name, **_counts(suite), timestamp=started, **file)
        if properties:
            yield f"<properties>{properties}</properties>\n"
        for start in range(0, len(suite), _BATCH):
            yield _cases(run, suite[start : start + _BATCH], read, room)
        yield "</testsuite>\n"
    yield "</testsuites>\n"


def _properties(run: Run) -> str:
    values = {"langfuse": run.tracing and run.tracing.comparison_url} | {
        title.lower(): it for title, it in versions(run)
    }
    elements = (ElementTree.Element("property", name=name, value=visible(it)) for name, it in values.items() if it)
    return "".join(ElementTree.tostring(element, "unicode") for element in elements)


def test_of_case(run: Run, case: CaseResult) -> Test:
    label = wording.label(case)
    test = Test(one_line(case.name, 500) or "case", "", label, case.why or label, case)
    if case.same_as_main:
        test.message = f"{label}: {case.why}" if case.why else label
    if case.blocked_by:
        test.result, test.kind = "failure", str(case.blocked_by[0])
    elif case.outcome is Outcome.FAILED and case.known_failure:
        test.result, test.message = "skipped", f"{label} ({case.known_failure}), and does not block: {case.why}"
    elif case.outcome is Outcome.FAILED and any(finding.rule in _FLOORS for finding in run.blocks):
        test.result = "failure"
    elif case.outcome is Outcome.FAILED:
        test.result, test.message = "skipped", f"{label}, and does not block" + (case.why and f": {case.why}")
    elif case.outcome is not Outcome.PASSED:
        test.result = str(case.outcome)
    if example := case.example(Side.DRAFT):
        test.seconds = round(max(0.0, example.seconds), 3)
    return test


def tests_of_run(run: Run) -> list[Test]:
    """Tests for the run as a whole. They make the file fail whenever the run does, and keep it from being empty.

    Several JUnit readers treat a file without tests as an error.
    """
    tests = [Test(str(found.rule), "failure", str(found.rule), found.text) for found in run.blocks if not found.cases]
    if run.unknowns and not any(case.outcome is Outcome.ERROR and not case.blocked_by for case in run.cases):
        tests.append(Test("could not tell", "error", "error", "; ".join(run.unknowns)))
    if run.load and not run.unknowns and all(found.rule is not Rule.LOAD for found in run.blocks):
        tests.append(Test("load test", "", "", run.load))
    if not (tests or run.cases or run.load):
        tests.append(Test("no case was selected", "skipped", "skipped", run.selection))
    return tests


def _name_uniquely(tests: Sequence[Test]) -> None:
    """Renames duplicates. JUnit readers merge tests that have the same name, which can hide a failure."""
    files: dict[str, set[str]] = {}
    for test in tests:
        files.setdefault(test.name, set()).add(test.case.file if test.case else "")
    taken: Counter[str] = Counter()
    for test in tests:
        if test.case and len(files[test.name]) > 1:
            test.name += f" ({one_line(test.case.file)})"
        while taken[test.name]:
            taken[test.name] += 1
            test.name += f" #{taken[test.name]}"
        taken[test.name] = 1


def _counts(tests: Sequence[Test]) -> dict[str, str]:
    results = Counter(test.result for test in tests)
    return {
        "tests": str(len(tests)),
        "failures": str(results["failure"]),
        "errors": str(results["error"]),
        "skipped": str(results["skipped"]),
        "time": f"{sum(test.seconds for test in tests):.3f}",
    }


def _opening(tag: str, **attributes: str) -> str:
    return ElementTree.tostring(ElementTree.Element(tag, attributes), "unicode").removesuffix(" />") + ">\n"


def _cases(run: Run, tests: Sequence[Test], read: ReadTrial, room: int) -> str:
    """The <testcase> elements. junit-xml neither cleans text nor keeps a failure that has no message, so we do both."""
    built = TestSuite("", [_test_case(run, test, read, room) for test in tests]).build_xml_doc()
    for test, element in zip(tests, built, strict=True):
        element.set("time", f"{test.seconds:.3f}")
        element.tail = "\n"
        if test.case and test.case.flaky and not test.result:
            offset = next((ref.offset for ref in test.case.draft if ref.outcome is Outcome.FAILED), None)
            if offset is not None:
                trial = read(offset)
                flake = ElementTree.SubElement(element, "flakyFailure", type="flaky", message=one_line(trial.why()))
                ElementTree.SubElement(flake, "stackTrace").text = _evidence(run, test.case, trial, room)
    built.attrib.clear()
    return ElementTree.tostring(built, "unicode").removeprefix("<testsuite>").removesuffix("</testsuite>")


def _test_case(run: Run, test: Test, read: ReadTrial, room: int) -> TestCase:
    case = test.case
    # JUnit readers show the dotted parts of a class name as packages.
    classname = posixpath.splitext(case.file)[0].strip("./").replace("/", ".") if case else "gate"
    stdout = None if case or test.result else visible(test.message)
    built = TestCase(test.name, one_line(classname) or "cases", stdout=stdout)
    if test.result:
        message = _cut(one_line(test.message, 500), room) or test.kind
        # mikepenz/action-junit-report finds the case's line only after a space, as in a stack trace.
        text = ("at " if case else "") + explain(run, test, read, room)
        if test.result == "skipped":
            built.add_skipped_info(message, text)
        else:
            (built.add_failure_info if test.result == "failure" else built.add_error_info)(message, text, test.kind)
    return built


def explain(run: Run, test: Test, read: ReadTrial, room: int = _LONGEST_TEXT) -> str:
    """Why the test did not pass: the place, each turn's reasons, and the conversation."""
    case = test.case
    return _evidence(run, case, example_trial(case, Side.DRAFT, read), room) if case else visible(test.message)


def _evidence(run: Run, case: CaseResult, trial: Trial | None, room: int) -> str:
    lines = [f"{place_of(run, case)}: {wording.label(case)}"]
    if trial:
        lines[0] += f" ({wording.tallies(case)})"
        lines += findings(trial, case.old_failures)
    if difference := case.first_difference:
        lines.append(f"{wording.difference_title(difference)}: {difference.detail}")
    if url := run.trace_url(case):
        lines.append(f"trace: {url}")
    if run.tracing and run.tracing.comparison_url:
        lines.append(f"comparison: {run.tracing.comparison_url}")
    lines.append(f"replay: {wording.replay(run, case)}")
    if found := log_end(trial):
        title, log = found
        lines += ["", f"{title}:", log[-room:]]
    if trial and not (case.same_as_main and trial.outcome is Outcome.PASSED):  # that replay shows no failure
        lines += ["", conversation(trial.transcript, 0, turns_to_show(trial), room=room)]
    return _cut(visible("\n".join(lines)), 2 * room)


def _cut(text: str, most_bytes: int) -> str:
    data = text.encode()
    return text if len(data) <= most_bytes else data[:most_bytes].decode(errors="ignore") + CUT
