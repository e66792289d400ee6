"""The values for the top of the page: the verdict, the figures, and the comparison with main."""

import time
from collections.abc import Iterator

from gate.core import rounding
from gate.core.run import Run, SideTotals, Status, Verdict, band
from gate.core.spend import dollars_compared
from gate.core.text import count
from gate.core.trial import Side
from gate.reports import against_main, wording
from gate.reports.load_wording import millis

_VERDICT_TONES = {Verdict.PASS: ("good", "✓"), Verdict.BLOCK: ("bad", "✕"), Verdict.ERROR: ("warn", "?")}


class Header:
    """For templates/header.html: the verdict, its reasons, and the figures that a reviewer looks at first."""

    def __init__(self, run: Run) -> None:
        self._run = run
        if run.status is Status.RUNNING:
            self.headline = "Still running"
        else:
            self.headline = f"Shard {run.shard[0]} of {run.shard[1]}" if run.shard else wording.VERDICTS[run.verdict]
        is_partial = run.shard or run.status is Status.RUNNING
        self.tone, self.mark = ("idle", "…") if is_partial else _VERDICT_TONES[run.verdict]
        self.assurance = against_main.assurance(run)
        self.sides = list(_figures_of_both_sides(run))
        self.remarks = against_main.figures(run)[1 if self.sides else 0 :]  # the table stands for the first line

    def reasons(self) -> list[tuple[str, str]]:
        """Each reason for the verdict, after a title that says which kind of block it is, where that is known."""
        run = self._run
        if kinds := against_main.blocks_by_kind(run):
            return [(title, "; ".join(texts)) for title, texts in kinds.items()] + [("", it) for it in run.unknowns]
        return [("", reason) for reason in run.reasons or (["Nothing blocks this change."] if run.cases else [])]

    def facts(self) -> Iterator[tuple[str, str | None]]:
        """Where and when the run took place: each text, and the address that it links to."""
        run, context = self._run, self._run.context
        if context.pull_request:
            yield f"pull request {context.pull_request}", context.url
        if commit := " at ".join(filter(None, (context.branch, (context.head_sha or "")[:7]))):
            yield commit, None
        if run.target:
            yield f"target {run.target}", None
        yield time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(run.started)), None

    def figures(self) -> Iterator[tuple[str, str, list[str]]]:
        """The name, value and remarks of each figure."""
        run, totals = self._run, self._run.totals
        if run.cases:
            others = (totals.failed, "failed"), (totals.errors, "in error"), (totals.skipped, "not played")
            remarks = [wording.unsteady_passes(run).strip(" ()"), wording.counts(*others)]
            yield "Cases passed", f"{totals.passed:,} of {totals.cases:,}", remarks
        if totals.score is not None:
            score, main = wording.scores(totals)
            basis = filter(None, (wording.score_basis(run).strip(), "errors not counted" if totals.errors else ""))
            yield "Score", score, [band(totals.score) + (main and f", main {main}"), ", ".join(basis)]
        if cost := wording.cost(run):
            yield "Cost", cost.removeprefix("cost "), [count(run.usage.tokens, "token")]
        if run.seconds:
            yield "Time", wording.duration(run.seconds), [count(totals.trials, "trial")] if run.cases else []

    def notes(self) -> list[tuple[str, str]]:
        """The kind and text of each note under the verdict."""
        run = self._run
        notes = [("Accepted", finding.text) for finding in run.accepted]
        if run.shard:
            notes.append(("Shard", "this is one part of a run; `gate merge` gives the verdict"))
        elif run.report_only and run.verdict is not Verdict.PASS:
            notes.append(("Report only", "the run exited 0 all the same"))
        if run.weakened:
            notes.append(("Weakened", f"this change made {count(len(run.weakened), 'test')} easier; see the overview"))
        return notes + [("Warning", warning) for warning in run.warnings]


def _figures_of_both_sides(run: Run) -> Iterator[tuple[str, str, str]]:
    """The name of each figure that both sides have, with main's value and the draft's. Replays alone give none."""
    main, draft = (run.sides.get(side, SideTotals()) for side in (Side.BASELINE, Side.DRAFT))
    if not draft.trials:
        return
    if main.cost_per_trial is not None and draft.cost_per_trial is not None:
        yield "Cost a trial", *dollars_compared(main.cost_per_trial, draft.cost_per_trial)
    if main.tokens_per_trial is not None and draft.tokens_per_trial is not None:
        was, now = (rounding.number(tokens, places=0) for tokens in (main.tokens_per_trial, draft.tokens_per_trial))
        yield "Tokens a trial", was, now
    if main.median_latency_ms is not None and draft.median_latency_ms is not None:
        yield "Median latency", millis(main.median_latency_ms), millis(draft.median_latency_ms)
        yield "p95 latency", millis(main.p95_latency_ms), millis(draft.p95_latency_ms)
