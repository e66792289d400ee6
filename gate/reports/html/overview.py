"""The values for the cards of the page's overview."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gate.core.percentile import percentile
from gate.core.rounding import BANDS, percent
from gate.core.run import Run, band
from gate.core.spend import describe_cost
from gate.core.trial import Outcome, Side
from gate.reports import wording
from gate.reports.html.cases import TONES, TrialStats
from gate.reports.load_wording import millis
from gate.reports.managed import versions

Bar = list[tuple[str, float]]  # the tone and the share of each piece of a stacked bar
_BANDS = [("failing", f"below {BANDS[-1][0]}"), *((name, f"from {floor}") for floor, name in reversed(BANDS))]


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
        sides = {"main": baseline, "draft": draft} if baseline else {"draft": draft}
        tallest = max((baseline | draft).values())
        return ScoreChart(sides, _BANDS, tallest, wording.score_change(self.run), wording.pass_k(self.run))

    def _checks(self) -> Iterator[tuple[str, Bar, str, str]]:
        """The kinds of check, worst first."""
        checks = self.run.totals.checks
        for share, _, kind in sorted((held / tried, -tried, kind) for kind, (held, tried) in checks.items() if tried):
            held, tried = checks[kind]
            yield kind, [("good", share), ("bad", 1 - share)], f"{held:,} of {tried:,}", percent(share)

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

    def _latency(self) -> Iterator[tuple[str, list[str]]]:
        """For each side: the number of replies, and their median, p95 and longest time."""
        for side, name in ((Side.BASELINE, "main"), (Side.DRAFT, "draft")):
            if times := sorted(self.stats.latencies[side]):
                yield name, [f"{len(times):,}", *(millis(percentile(times, rank)) for rank in (50, 95, 100))]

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
