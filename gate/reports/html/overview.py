"""The run as a whole: scores, suites, kinds of check, families of failure, latency, cost and circumstances."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from gate.core.percentile import percentile
from gate.core.run import BANDS, Run, band
from gate.core.spend import describe_cost
from gate.core.text import count
from gate.core.trial import Outcome, Side
from gate.reports import wording
from gate.reports.html.cases import TONES, Survey
from gate.reports.html.markup import Markup, link, table, tag

_MOST_ROWS = 100
_MOST_SUITES = 20


def render(run: Run, survey: Survey) -> Markup:
    cards = (
        _weakened(run),
        _scores(run),
        _checks(run),
        _suites(run),
        _families(survey),
        _latency(run, survey),
        _spend(run),
        _circumstances(run),
    )
    return tag("section.panel.cards", *cards, id="overview", aria_label="Overview")


def _card(title: str, *content: str | None, wide: bool = False) -> Markup:
    return tag("section.card" + ".wide" * wide, tag("h2", title), *content)


def _bar(*shares: tuple[str, float]) -> Markup:
    """Stacked shares, each with its tone. The figures stand beside it, so a screen reader may pass over it."""
    pieces = (tag(f"span.{tone}", style=f"width:{share:.2%}") for tone, share in shares if share)
    return tag("span.bar", *pieces, aria_hidden="true")


def _remark(text: str | None) -> Markup | None:
    return tag("p.muted", text) if text else None


def _scores(run: Run) -> Markup | None:
    sides = {
        "baseline": Counter(band(case.baseline_score) for case in run.cases if case.baseline_score is not None),
        "draft": Counter(band(case.score) for case in run.cases if case.score is not None),
    }
    sides = {side: bands for side, bands in sides.items() if bands}
    if "draft" not in sides:
        return None
    tallest = max(max(bands.values()) for bands in sides.values())
    steps = [("failing", f"below {BANDS[-1][0]}"), *((name, f"from {floor}") for floor, name in reversed(BANDS))]
    groups = [
        tag(
            "div",
            tag("div.stack", *(_column(side, bands[name], tallest) for side, bands in sides.items())),
            tag("div", name),
            tag("div.muted", span),
        )
        for name, span in steps
    ]
    change, chances = wording.score_change(run), wording.pass_k(run)
    return _card(
        "Cases by score",
        tag("p.legend", *(tag(f"span.{side}", side) for side in sides)),
        tag("div.columns", *groups),
        _remark(change and f"Change of the mean score: {change}."),
        _remark(chances and f"The chance that k trials of a case all pass: {chances}."),
    )


def _column(side: str, number: int, tallest: int) -> Markup:
    label = tag("span", f"{number:,}")
    return tag(f"div.{side}", label, style=f"height:{number / tallest:.2%}", title=f"{side}: {count(number, 'case')}")


def _checks(run: Run) -> Markup | None:
    kinds = sorted((held / tried, -tried, kind, held) for kind, (held, tried) in run.totals.checks.items() if tried)
    rows = [
        (tag("code", kind), _bar(("good", share), ("bad", 1 - share)), f"{held:,} of {-tried:,}", _percent(share))
        for share, tried, kind, held in kinds
    ]
    return _card("Accuracy by type of check", table(("Check", "", "Held", "Share"), rows, 2)) if rows else None


def _percent(share: float) -> str:
    """Rounded down, so that 100% means all."""
    return f"{math.floor(share * 100 + 1e-9)}%"


def _suites(run: Run) -> Markup | None:
    suites: defaultdict[str, Counter[Outcome]] = defaultdict(Counter)
    for case in run.cases:
        suites[case.suite][case.outcome] += 1
    if len(suites) < 2:
        return None
    worst = sorted(suites.items(), key=lambda suite: suite[1][Outcome.PASSED] / suite[1].total())
    rows = [
        (
            name,
            _bar(*((tone, outcomes[outcome] / outcomes.total()) for outcome, tone in TONES.items())),
            f"{outcomes[Outcome.PASSED]:,} of {outcomes.total():,}",
        )
        for name, outcomes in worst[:_MOST_SUITES]
    ]
    rest = len(worst) - len(rows)
    more = f"And {count(rest, 'suite')} that did as well or better." if rest else None
    return _card("Suites", table(("Suite", "", "Passed"), rows, 2), _remark(more))


def _families(survey: Survey) -> Markup | None:
    most = max(survey.families.values(), default=0)
    rows = [(family, _bar(("bad", cases / most)), f"{cases:,}") for family, cases in survey.families.most_common()]
    remark = _remark("Only failures whose transcript shows the cause are counted.")
    return _card("Why cases failed", table(("Family", "", "Cases"), rows, 2), remark) if rows else None


def _latency(run: Run, survey: Survey) -> Markup | None:
    rows = [
        (
            side.value,
            f"{len(times):,}",
            *(f"{percentile(times, rank):,.0f} ms" for rank in (50, 95, 100)),
        )
        for side in (Side.BASELINE, Side.DRAFT)
        if (times := sorted(survey.latencies[side]))
    ]
    part = f"Of the {count(survey.cases, 'case')} with conversations on this page." * (survey.cases < len(run.cases))
    heads = ("Side", "Replies", "Median", "p95", "Slowest")
    return _card("Latency", table(heads, rows, 1), _remark(part)) if rows else None


def _spend(run: Run) -> Markup | None:
    usages = [*run.spend.items(), *[("all", run.usage)] * (len(run.spend) > 1)]
    rows = [
        (
            f"{role} ({run.models[role]})" if role in run.models else role,
            *(f"{number:,}" for number in (usage.calls, usage.input_tokens, usage.output_tokens)),
            describe_cost(usage).removeprefix("cost "),
        )
        for role, usage in usages
    ]
    return _card("Cost", table(("Role", "Calls", "Tokens in", "Tokens out", "Cost"), rows, 1)) if rows else None


def _weakened(run: Run) -> Markup | None:
    rows = [
        (each.id, each.how, "; ".join(filter(None, (each.detail, wording.old_version(each), each.old_why))))
        for each in run.weakened[:_MOST_ROWS]
    ]
    rest = len(run.weakened) - len(rows)
    content = (table(("Test", "How", "Detail"), rows), _remark(f"And {rest:,} more, in run.json." if rest else None))
    return _card("Tests that this change weakened", *content, wide=True) if rows else None


def _circumstances(run: Run) -> Markup:
    rows = (tag("div", tag("dt", name), tag("dd", value)) for name, value in _known(run) if value)
    return _card("This run", tag("dl.pairs", *rows), wide=True)


def _known(run: Run) -> Iterator[tuple[str, str | None]]:
    context = run.context
    yield "Run", f"{run.id}, {run.status}"
    yield "Selection", run.selection
    yield "Baseline", "none, as " * (run.baseline == "none") + run.baseline_note if run.baseline_note else "none"
    yield "Repository", context.repo
    yield "Draft commit", context.head_sha
    yield "Base commit", context.base_sha
    yield "CI job", context.url and link(context.url, context.url)
    if run.tracing and (url := run.tracing.comparison_url):
        yield "Langfuse", link(url, url)
    if run.previous:
        yield "Failed since the previous run", _some(run.previous.regressed)
        yield "Fixed since the previous run", _some(run.previous.fixed)
    yield "Version of gate", run.version


def _some(ids: Sequence[str], most: int = 10) -> str:
    return ", ".join(ids[:most]) + (f" and {len(ids) - most:,} more" if len(ids) > most else "")
