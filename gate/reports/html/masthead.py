"""The top of the page: the verdict, why, and the figures that a reviewer looks at first."""

import time
from collections.abc import Iterator, Mapping

from gate.core.run import Change, Run, Status, Verdict, band
from gate.core.text import clip, count
from gate.reports import wording
from gate.reports.html.markup import Markup, link, tag

_TONES = {Verdict.PASS: ("good", "✓"), Verdict.BLOCK: ("bad", "✕"), Verdict.ERROR: ("warn", "?")}
_MOST_NOTES = 8


def headline(run: Run) -> str:
    if run.status is Status.RUNNING:
        return "Still running"
    return f"Shard {run.shard[0]} of {run.shard[1]}" if run.shard else wording.VERDICTS[run.verdict]


def render(run: Run, tabs: Mapping[str, str]) -> Markup:
    is_partial = run.shard or run.status is Status.RUNNING
    tone, mark = ("idle", "…") if is_partial else _TONES[run.verdict]
    reasons = run.reasons or ["Nothing blocks this change." if run.cases else ""]
    return tag(
        "header",
        tag(
            "div.brand",
            tag("span.logo", "gate"),
            tag("strong", run.name),
            *(tag("span.muted", fact) for fact in _facts(run)),
            tag("button.plain", "Theme", id="theme", type="button", hidden=""),
        ),
        tag(
            f"div.verdict.{tone}",
            tag("span.mark", mark, aria_hidden="true"),
            tag(
                "div.says",
                tag("h1", headline(run)),
                tag("ul.reasons", *(tag("li", clip(reason, 1000)) for reason in reasons if reason)),
            ),
            tag("dl.figures", *_figures(run)),
        ),
        *_notes(run),
        tag("nav.tabs", *(tag("a", title, href=f"#{name}") for name, title in tabs.items()), aria_label="Sections"),
    )


def _facts(run: Run) -> Iterator[str]:
    context = run.context
    if context.pull_request:
        yield link(f"pull request {context.pull_request}", context.url)
    if commit := " at ".join(filter(None, (context.branch, (context.head_sha or "")[:7]))):
        yield commit
    if run.target:
        yield f"target {run.target}"
    yield time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(run.started))


def _figures(run: Run) -> Iterator[Markup]:
    totals = run.totals
    if run.cases:
        changes = run.changes()
        remarks = (
            (changes[Change.REGRESSED], "regressed"),
            (totals.errors, "in error"),
            (totals.skipped, "not played"),
            (changes[Change.FIXED], "fixed"),
        )
        remark = ", ".join(f"{number:,} {word}" for number, word in remarks if number)
        yield _figure("Cases passed", f"{totals.passed:,} of {totals.cases:,}", remark or f"{totals.failed:,} failed")
    if totals.score is not None:
        main = "" if totals.baseline_score is None else f", baseline {totals.baseline_score:.2f}"
        yield _figure("Score", f"{totals.score:.2f}", band(totals.score) + main)
    if cost := wording.cost(run):
        yield _figure("Cost", cost.removeprefix("cost "), count(run.usage.tokens, "token"))
    if run.seconds:
        yield _figure("Time", wording.duration(run.seconds), count(totals.trials, "trial") if run.cases else "")


def _figure(name: str, value: str, remark: str) -> Markup:
    return tag("div", tag("dt", name), tag("dd.value", value), tag("dd", remark))


def _notes(run: Run) -> Iterator[Markup]:
    notes = [("Accepted", finding.text) for finding in run.accepted]
    if run.shard:
        notes.append(("Shard", "this is one part of a run; `gate merge` gives the verdict"))
    elif run.report_only and run.verdict is not Verdict.PASS:
        notes.append(("Report only", "the run exited 0 all the same"))
    if run.weakened:
        notes.append(("Weakened", f"this change made {count(len(run.weakened), 'test')} easier; see the overview"))
    notes += [("Warning", warning) for warning in run.warnings]
    shown = [tag("p.note.warn", tag("strong", f"{kind}: "), text) for kind, text in notes]
    yield from shown[:_MOST_NOTES]
    if rest := shown[_MOST_NOTES:]:
        yield tag("details", tag("summary", count(len(rest), "more warning")), *rest)
