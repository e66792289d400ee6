"""How a run compares with main, in the sentences that every report shares. The caller must escape them."""

from collections.abc import Callable

from gate.core.run import Run, SideTotals
from gate.core.spend import Usage, dollars_compared
from gate.core.text import count
from gate.core.trial import Side
from gate.reports.load_wording import millis

_WORSE, _OWN_RULE = "This change made it worse", "This breaks a rule of yours"


def blocks_by_kind(run: Run) -> dict[str, list[str]]:
    """What blocks the run, under a title for what is proven worse than main and one for the user's own rules.

    It is empty where no case had a baseline, since nothing could then be proven worse.
    """
    if run.baseline == "none" or not run.cases:
        return {}
    kinds: dict[str, list[str]] = {}
    for finding in sorted(run.blocks, key=lambda finding: not finding.rule.shows_worse):
        kinds.setdefault(_WORSE if finding.rule.shows_worse else _OWN_RULE, []).append(finding.text)
    return kinds


def kinds_of_block(run: Run) -> list[str]:
    """Those titles as sentences, for a report that lists the reasons anyway. Only two kinds need their reasons."""
    kinds = blocks_by_kind(run)
    return [f"{title}: {'; '.join(texts)}." if len(kinds) > 1 else f"{title}." for title, texts in kinds.items()]


def assurance(run: Run) -> list[str]:
    """Up to three lines: what the run showed, what it ruled out, and what it could have missed."""
    same, cases, trials = run.cases_same_as_main, len(run.cases), run.totals.trials
    is_worse = any(finding.rule.shows_worse for finding in (*run.blocks, *run.accepted))
    known = None if is_worse or run.shard else run.assurance
    could_tell = not run.unknowns  # a run that could not must not read like a pass
    shown = [f"No regression proven in {count(trials, 'trial')}."] if known and could_tell and same < cases else []
    if same:
        shown.append(f"{same:,} of {count(cases, 'case')} {'is' if same == 1 else 'are'} the same as on main.")
    if same == cases > 0 and not trials:
        shown.append("No trial was played live.")
    lines = [" ".join(shown)] if shown else []
    if known and could_tell and known.ruled_out:
        basis = f", going by {known.history}" if known.history else ""
        lines.append(f"Ruled out{basis}: {'; '.join(known.ruled_out)}.")
    if known and known.could_have_missed:
        lines.append(f"Could have missed: {'; '.join(known.could_have_missed)}.")
    return lines


def figures(run: Run) -> list[str]:
    """Up to three lines: cost and latency beside main's, where they come from, and the calls that were replayed."""
    compared = _cost_and_latency(run)
    return [line for line in (compared, compared and _sources(run), _model_calls(run)) if line]


def _cost_and_latency(run: Run) -> str:
    """A figure is left out unless both sides have it. A draft that was only replayed has none of its own."""
    draft, main = (run.sides.get(side, SideTotals()) for side in (Side.DRAFT, Side.BASELINE))
    if not draft.trials:
        return ""
    tokens = _beside(draft.tokens_per_trial, main.tokens_per_trial, lambda n: count(round(n), "token"))
    cost = tokens
    if draft.cost_per_trial is not None and main.cost_per_trial is not None:
        cost = "{} (main {})".format(*dollars_compared(draft.cost_per_trial, main.cost_per_trial))
    median = _beside(draft.median_latency_ms, main.median_latency_ms, millis)
    p95 = _beside(draft.p95_latency_ms, main.p95_latency_ms, millis)
    said = [f"Cost a trial: {cost}."] if cost else []
    if median and p95:
        said.append(f"Latency: median {median}, p95 {p95}.")
    return " ".join(said)


def _sources(run: Run) -> str:
    stored = run.sides[Side.BASELINE].cases_from_history
    said = [f"Main's figures for {count(stored, 'case')} come from its history."] if stored else []
    if run.cases_same_as_main:
        said.append("Replayed cases count with main's figures.")
    return " ".join(said)


def _model_calls(run: Run) -> str:
    """The agent's model calls on both sides, old versions of cases included. Empty unless some were replayed."""
    paid = run.spend.get("agent", Usage()).calls
    replayed = sum(side.model_calls_replayed for side in run.sides.values())
    return f"The agent's model calls: {paid:,} paid, {replayed:,} replayed." if replayed else ""


def _beside(draft: float | None, main: float | None, show: Callable[[float], str]) -> str:
    return "" if draft is None or main is None else f"{show(draft)} (main {show(main)})"
