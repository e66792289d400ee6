"""The values for the static part of the page: its header and the cards of its overview."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gate.core.percentile import percentile
from gate.core.rounding import BANDS
from gate.core.run import Change, Run, Status, Verdict, band
from gate.core.spend import describe_cost
from gate.core.text import count
from gate.core.trial import Outcome, Side
from gate.reports import against_main, wording
from gate.reports.html.cases import TONES, TrialStats
from gate.reports.managed import versions

_VERDICT_TONES = {Verdict.PASS: ("good", "✓"), Verdict.BLOCK: ("bad", "✕"), Verdict.ERROR: ("warn", "?")}
Bar = list[tuple[str, float]]  # the tone and the share of each piece of a stacked bar
_BANDS = [("failing", f"below {BANDS[-1][0]}"), *((name, f"from {floor}") for floor, name in reversed(BANDS))]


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
        self.comparison = [
            " ".join(lines) for lines in (against_main.assurance(run), against_main.figures(run)) if lines
        ]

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

    def figures(self) -> Iterator[tuple[str, str, str]]:
        """The name, value and remark of each figure."""
        run, totals = self._run, self._run.totals
        if run.cases:
            changes = run.changes()
            remark = wording.counts(
                (changes[Change.REGRESSED], "regressed"),
                (totals.errors, "in error"),
                (totals.skipped, "not played"),
                (changes[Change.FIXED], "fixed"),
            )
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


@dataclass(frozen=True, slots=True)
class ScoreChart:
    sides: dict[str, Counter[str]]  # for each side, the number of cases in each band
    bands: list[tuple[str, str]]  # the name and the range of each band
    tallest: int
    change: str | None
    pass_k: str | None


@dataclass(frozen=True, slots=True)
class Overview:
    """For templates/cards/: scores, suites, kinds of check, causes of failure, latency and cost."""

    run: Run
    stats: TrialStats

    def cards(self) -> list[tuple[str, object]]:
        """The name and content of each card that has something to show. Call it once `stats` has been filled."""
        suites = list(self._suites())
        cards = {
            "weakened": self._weakened(),
            "scores": self._scores(),
            "checks": list(self._checks()),
            "suites": suites if len(suites) > 1 else None,
            "families": self._families(),
            "latency": list(self._latency()),
            "costs": list(self._costs()),
            "details": list(self._details()),
        }
        return [(name, content) for name, content in cards.items() if content]

    def _weakened(self) -> list[tuple[str, str, str]]:
        return [
            (test.id, test.how, "; ".join(filter(None, (test.detail, wording.old_version(test), test.old_why))))
            for test in self.run.weakened
        ]

    def _scores(self) -> ScoreChart | None:
        cases = self.run.cases
        baseline = Counter(band(case.baseline_score) for case in cases if case.baseline_score is not None)
        draft = Counter(band(case.score) for case in cases if case.score is not None)
        if not draft:
            return None
        sides = {"baseline": baseline, "draft": draft} if baseline else {"draft": draft}
        tallest = max((baseline | draft).values())
        return ScoreChart(sides, _BANDS, tallest, wording.score_change(self.run), wording.pass_k(self.run))

    def _checks(self) -> Iterator[tuple[str, Bar, str, int]]:
        """The kinds of check, worst first. The percentage is rounded down, so that 100 means that all held."""
        checks = self.run.totals.checks
        for share, _, kind in sorted((held / tried, -tried, kind) for kind, (held, tried) in checks.items() if tried):
            held, tried = checks[kind]
            yield kind, [("good", share), ("bad", 1 - share)], f"{held:,} of {tried:,}", math.floor(share * 100 + 1e-9)

    def _suites(self) -> Iterator[tuple[str, Bar, str]]:
        """The suites, worst first."""
        suites: defaultdict[str, Counter[Outcome]] = defaultdict(Counter)
        for case in self.run.cases:
            suites[case.suite][case.outcome] += 1
        for name, outcomes in sorted(suites.items(), key=lambda suite: suite[1][Outcome.PASSED] / suite[1].total()):
            bar = [(tone, outcomes[outcome] / outcomes.total()) for outcome, tone in TONES.items()]
            yield name, bar, f"{outcomes[Outcome.PASSED]:,} of {outcomes.total():,}"

    def _families(self) -> list[tuple[str, Bar, int]]:
        families = self.stats.families.most_common()
        return [(family, [("bad", cases / families[0][1])], cases) for family, cases in families]

    def _latency(self) -> Iterator[tuple[Side, list[str]]]:
        """For each side: the number of replies, and their median, p95 and longest time."""
        for side in (Side.BASELINE, Side.DRAFT):
            if times := sorted(self.stats.latencies[side]):
                yield side, [f"{len(times):,}", *(f"{percentile(times, rank):,.0f} ms" for rank in (50, 95, 100))]

    def _costs(self) -> Iterator[tuple[str, list[str]]]:
        """For each role: its calls, input tokens, output tokens and cost."""
        run = self.run
        overall = [("all", run.usage)] if len(run.spend) > 1 else []
        for role, usage in [*run.spend.items(), *overall]:
            counts = [f"{number:,}" for number in (usage.calls, usage.input_tokens, usage.output_tokens)]
            name = f"{role} ({run.models[role]})" if role in run.models else role
            yield name, [*counts, describe_cost(usage).removeprefix("cost ")]

    def _details(self) -> Iterator[tuple[str, str | None, str | None]]:
        """The name and value of each fact about the run, and the address that it links to."""
        run, context = self.run, self.run.context
        prefix = "none, as " if run.baseline == "none" else ""
        yield "Run", f"{run.id}, {run.status}", None
        yield "Selection", run.selection, None
        yield "Baseline", prefix + run.baseline_note if run.baseline_note else "none", None
        yield from ((title, text, None) for title, text in versions(run))
        yield "Repository", context.repo, None
        yield "Draft commit", context.head_sha, None
        yield "Base commit", context.base_sha, None
        yield "CI job", context.url, context.url
        if run.tracing:
            yield "Langfuse", run.tracing.comparison_url, run.tracing.comparison_url
        if run.previous:
            yield "Failed since the previous run", _first_few(run.previous.regressed), None
            yield "Fixed since the previous run", _first_few(run.previous.fixed), None
        yield "Version of gate", run.version, None


def _first_few(ids: Sequence[str], most: int = 10) -> str:
    return ", ".join(ids[:most]) + (f" and {len(ids) - most:,} more" if len(ids) > most else "")
