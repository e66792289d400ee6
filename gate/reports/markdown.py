"""The Markdown reports: a short one for comment.md, and a long one for the job's summary.

Every text of the run is escaped, even gate's own, because `gate comment` also posts runs that a fork's code wrote.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from gate.core.errors import Problem
from gate.core.run import CaseResult, Change, Difference, Rule, Run, Verdict, Weakening
from gate.core.text import clip, count
from gate.core.trial import Outcome, ReadTrial, Side, Trial
from gate.diagnosis.families import diagnose_case
from gate.diagnosis.turns import first_different_turn
from gate.reports import against_main, wording
from gate.reports.excerpts import conversation, example_trial, findings, log_end, place_of, turns_to_show
from gate.reports.managed import versions
from gate.reports.markdown_text import code, fence, inline, link, row

T = TypeVar("T")

_COLUMNS = "| | Case | main | draft | Why | |\n|---|---|---|---|---|---|\n"


@dataclass(frozen=True, slots=True)
class _Size:
    """The limits of a page. Each section gets a share of `room` bytes, and the remainder is for the fixed text."""

    room: int
    rows: int
    differences: int
    conversations: int
    characters: int  # of one conversation
    rest: str  # where what does not fit can be read


_COMMENT = _Size(50_000, 25, 3, 5, 2000, "the job's summary or report.html")  # GitHub refuses about 65,000 bytes
_SUMMARY = _Size(900_000, 500, 10, 50, 6000, "report.html")  # it drops a summary of over 1 MiB whole


def comment(run: Run, read: ReadTrial) -> str:
    return _Page(run, read, _COMMENT).text()


def summary(run: Run, read: ReadTrial) -> str:
    return _Page(run, read, _SUMMARY).text()


def bad_input(problems: Sequence[Problem], config: str) -> str:
    """The page for a run that never started because its input was bad."""
    listed = _fit(problems, lambda problem: f"- {inline(str(problem), 600)}", 0.8, _COMMENT, rest="the job's log")
    headline = f"**Not run: {count(len(problems), 'problem')} to fix** · nothing was measured · {code(config)}"
    return f"{headline}\n\n{listed}\n"


def no_verdict(cause: str, config: str) -> str:
    """The page for a job that ended without a result."""
    return f"**Could not tell** · {code(config)}\n\n{inline(cause, 2000)}\n"


def _fit(items: Sequence[T], show: Callable[[T], str], share: float, size: _Size, most: int = 0, rest: str = "") -> str:
    """Lists as many items as fit into `share` of the page, then says where to find the rest."""
    room = share * size.room
    shown = []
    for item in items[: most or size.rows]:
        text = show(item)
        room -= len(text.encode()) + 1
        if room < 0:
            break
        shown.append(text)
    if left := len(items) - len(shown):
        shown.append(f"\n… and {left:,} more, in {rest or size.rest}.")
    return "\n".join(shown)


def _folded(title: str, body: str, *, unfold: bool = False) -> str:
    return f"<details{' open' if unfold else ''}><summary>{title}</summary>\n\n{body}\n\n</details>"


def _group(case: CaseResult) -> str:
    """The part of the page that lists a case."""
    if case.blocked_by or case.undecided or case.outcome is Outcome.ERROR:
        return "table"
    if case.known_failure and case.outcome is not Outcome.SKIPPED:
        return "table" if case.change is Change.FIXED else "known"
    if case.same_as_main:
        return "passed" if case.outcome is Outcome.PASSED else "still failing"
    if case.change is Change.STILL_FAILING:
        return "still failing"
    if case.outcome is Outcome.FAILED or case.change in (Change.REGRESSED, Change.FIXED):
        return "table"
    if case.flaky or case.change is Change.UNCONFIRMED:
        return "flaky"
    return str(case.outcome)


@dataclass(frozen=True, slots=True)
class _Page:
    run: Run
    read: ReadTrial
    size: _Size

    def text(self) -> str:
        return "\n\n".join(filter(None, self._parts())) + "\n"

    def _parts(self) -> Iterator[str]:
        run, size = self.run, self.size
        groups: dict[str, list[CaseResult]] = {}
        for case in run.worst_first():
            groups.setdefault(_group(case), []).append(case)
        reasons = [
            count(len(found.cases), "regression") if found.rule is Rule.REGRESSION else found.text
            for found in run.blocks
        ] + run.unknowns
        in_headline = len("; ".join(reasons)) <= 120
        yield self._headline(reasons if in_headline else [])
        if not in_headline:
            yield _fit(reasons, lambda reason: f"- {inline(reason, 600)}", 0.06, size)
        table = groups.get("table", [])
        differences = wording.shared_differences(table)
        yield _fit(differences, _lead, 0.08, size, size.differences)
        if table:
            yield _COLUMNS + _fit(table, self._row, 0.22, size)
        yield inline(" ".join([*against_main.kinds_of_block(run), *against_main.assurance(run)]), 1000)
        yield self._figures()
        yield inline(" ".join(against_main.figures(run)), 500)
        yield _fit(list(self._notes()), lambda note: f"- {note}", 0.06, size)
        if failing := [case for case in table if case.why and case.draft and not case.same_as_main]:
            said = {difference.detail for difference, _ in differences[: size.differences]}
            body = _fit(failing, lambda case: self._evidence(case, said), 0.30, size, size.conversations)
            yield _folded("The conversations, and how to replay them", body)
        titles = {"flaky": "Flaky", "still failing": "Still failing, as on main", "known": "Known failures"}
        for group, title in (titles | {"passed": "Passed"} if size is _SUMMARY else titles).items():
            if cases := groups.get(group):
                yield _folded(f"{title}: {count(len(cases), 'case')}", _COLUMNS + _fit(cases, self._row, 0.06, size))
        yield self._changed_tests()
        yield self._footer()

    def _headline(self, reasons: Sequence[str]) -> str:
        run, totals = self.run, self.run.totals
        verdict = wording.VERDICTS[run.verdict]
        if run.shard:
            verdict, reasons = f"Shard {run.shard[0]} of {run.shard[1]}", reasons or ["nothing blocks so far"]
        parts = [f"**{verdict}: {inline('; '.join(reasons))}**" if any(reasons) else f"**{verdict}**"]
        if run.cases:
            parts.append(f"{totals.passed:,} of {totals.cases:,} pass{wording.unsteady_passes(run)}")
        if totals.score is not None:
            score, main = wording.scores(totals)
            parts.append(f"score {score}{wording.score_basis(run)}" + (main and f" (main {main})"))
        if run.weakened:
            parts.append(f"{count(len(run.weakened), 'test')} weakened")
        if cost := wording.cost(run):
            parts.append(cost.replace("<", "under "))
        return " · ".join([*parts, wording.duration(run.seconds)] if run.cases else parts)

    def _row(self, case: CaseResult) -> str:
        label = wording.label(case) + (", critical" if Rule.CRITICAL in case.blocked_by else "")
        trace = link("trace", self.run.trace_url(case))
        tallies = wording.tally(case, Side.BASELINE), wording.tally(case, Side.DRAFT)
        why = inline(case.known_failure if label == wording.KNOWN_FAILURE else case.why)
        return row(f"**{label}**" if case.blocked_by else label, inline(case.name), *tallies, why, trace)

    def _figures(self) -> str:
        run, totals = self.run, self.run.totals
        said = [f"{code(run.name)}: {inline(run.selection, 300)}" if run.selection else code(run.name)]
        others = (totals.failed, "failed"), (totals.errors, "ended in error"), (totals.skipped, "not played")
        said.append(wording.counts(*others))
        if run.cases:
            note = inline(run.baseline_note, 300)
            said.append("Baseline: " + (note if run.baseline != "none" else f"none, as {note}" if note else "none"))
        said += (f"{title}: {inline(text, 300)}" for title, text in versions(run))
        if change := wording.score_change(run):
            said.append(f"Change of score: {change}")
        if chances := wording.pass_k(run):
            said.append(f"Reliability: {chances}")
        if run.load and run.load != run.selection:
            said.append(f"Load: {inline(run.load, 300)}")
        return ". ".join(filter(None, said)) + "."

    def _notes(self) -> Iterator[str]:
        run = self.run
        if run.shard:
            yield "This is one shard: `gate merge` gives the verdict."
        elif run.report_only and run.verdict is not Verdict.PASS:
            yield "**Report only:** the check passes all the same."
        yield from (f"**Accepted:** {inline(finding.text)}" for finding in run.accepted)
        yield from (f"**Warning:** {inline(warning, 600)}" for warning in run.warnings)
        yield from (f"Note: {inline(notice, 600)}" for notice in run.notices)

    def _evidence(self, case: CaseResult, said: set[str]) -> str:
        """`said` holds the details of the differences that lead the page."""
        draft, main = example_trial(case, Side.DRAFT, self.read), example_trial(case, Side.BASELINE, self.read)
        parts = [f"#### {inline(case.name)}", code(place_of(self.run, case))]
        if draft:
            parts.append("\n".join(f"- {inline(finding, 300)}" for finding in findings(draft, case.old_failures)))
            if (seen := case.first_difference) and seen.detail not in said:
                parts.append(_difference(wording.difference_title(seen), seen))
            if diagnosis := diagnose_case(self.run, case, draft, main):
                parts.append(f"**Likely cause:** {inline(str(diagnosis), 500)}")
            parts += self._conversations(draft, main)
            if found := log_end(draft):
                title, lines = found
                parts.append(f"{title}:\n\n{fence(lines[-self.size.characters :])}")
        parts.append(fence(clip(wording.replay(self.run, case), 1000), "sh"))
        return "\n\n".join(filter(None, parts)) + "\n"

    def _conversations(self, draft: Trial, main: Trial | None) -> Iterator[str]:
        start = first_different_turn(main.transcript, draft.transcript) if main else None
        stop = turns_to_show(draft)
        if start is not None and stop is not None and start >= stop:
            start = None  # the conversations differ only after the failure
        sides = [("main", main), ("draft", draft)] if start is not None else [("draft", draft)]
        for name, trial in sides:
            if trial and (text := conversation(trial.transcript, start or 0, stop, room=self.size.characters)):
                where = f", from turn {start + 1}, where they part" if start else ""
                yield f"**{name}** ({trial.outcome}){where}\n\n{fence(text)}"

    def _changed_tests(self) -> str:
        run = self.run
        weakened = sorted(run.weakened, key=lambda weakening: weakening.old_outcome is not Outcome.FAILED)
        touched = [case for case in run.cases if case.change is Change.NEW or case.edited]
        if not (title := wording.counts((len(weakened), "weakened"), (len(touched), "new or edited"))):
            return ""
        lists = _fit(weakened, _weakening, 0.08, self.size), _fit(touched, _touched, 0.04, self.size)
        hides_a_failure = bool(weakened) and weakened[0].old_outcome is Outcome.FAILED
        body = "\n\n".join(filter(None, lists))
        return _folded(f"Tests that this pull request changed: {title}", body, unfold=hides_a_failure)

    def _footer(self) -> str:
        run = self.run
        parts = [
            f"commit {code(run.context.head_sha[:7])}" if run.context.head_sha else "",
            link("job", run.context.url),
            link("compare in Langfuse", run.tracing.comparison_url if run.tracing else None),
            f"gate {inline(run.version, 30)}",
        ]
        return f"<sub>{' · '.join(filter(None, parts))}</sub>"


def _lead(group: tuple[Difference, list[CaseResult]]) -> str:
    difference, cases = group
    if len(cases) > 1:
        return _difference(f"First difference in {count(len(cases), 'case')}", difference) + "\n"
    return _difference(wording.difference_title(difference), difference, f" ({inline(cases[0].name, 100)})") + "\n"


def _difference(title: str, difference: Difference, remark: str = "") -> str:
    diff = f"\n\n{fence(clip(difference.diff, 3000), 'diff')}" if difference.diff else ""
    return f"**{title}**{remark}: {inline(difference.summary, 300)}.{diff}"


def _weakening(weakening: Weakening) -> str:
    old = wording.old_version(weakening)
    old = f"**{old}**" if weakening.old_outcome is Outcome.FAILED else old
    notes = filter(None, (inline(weakening.how, 40), inline(weakening.detail, 600), old, inline(weakening.old_why)))
    return f"- {code(weakening.id)}: {'; '.join(notes)}"


def _touched(case: CaseResult) -> str:
    return f"- {'new' if case.change is Change.NEW else 'edited'}, {case.outcome}: {inline(case.name)}"
