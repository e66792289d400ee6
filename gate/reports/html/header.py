"""The values for templates/header.html: the verdict, its reasons, and the figures that a reviewer looks at first."""

import time
from collections.abc import Iterator

from gate.core.run import Change, Run, Status, Verdict, band
from gate.core.text import count
from gate.reports import wording

_TONES = {Verdict.PASS: ("good", "✓"), Verdict.BLOCK: ("bad", "✕"), Verdict.ERROR: ("warn", "?")}


class Header:
    def __init__(self, run: Run) -> None:
        self._run = run
        if run.status is Status.RUNNING:
            self.headline = "Still running"
        else:
            self.headline = f"Shard {run.shard[0]} of {run.shard[1]}" if run.shard else wording.VERDICTS[run.verdict]
        is_partial = run.shard or run.status is Status.RUNNING
        self.tone, self.mark = ("idle", "…") if is_partial else _TONES[run.verdict]
        self.reasons = run.reasons or (["Nothing blocks this change."] if run.cases else [])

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

    def figures(self) -> Iterator[tuple[str, str, str]]:
        """The name, value and remark of each figure."""
        run, totals = self._run, self._run.totals
        if run.cases:
            changes = run.changes()
            remarks = (
                (changes[Change.REGRESSED], "regressed"),
                (totals.errors, "in error"),
                (totals.skipped, "not played"),
                (changes[Change.FIXED], "fixed"),
            )
            remark = ", ".join(f"{number:,} {word}" for number, word in remarks if number)
            yield "Cases passed", f"{totals.passed:,} of {totals.cases:,}", remark or f"{totals.failed:,} failed"
        if totals.score is not None:
            baseline = "" if totals.baseline_score is None else f", baseline {totals.baseline_score:.2f}"
            yield "Score", f"{totals.score:.2f}", band(totals.score) + baseline
        if cost := wording.cost(run):
            yield "Cost", cost.removeprefix("cost "), count(run.usage.tokens, "token")
        if run.seconds:
            yield "Time", wording.duration(run.seconds), count(totals.trials, "trial") if run.cases else ""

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
