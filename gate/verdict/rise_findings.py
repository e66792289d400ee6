"""Says what the test of cost or latency found: a block, a warning, or that it could not tell."""

from gate.core import rounding
from gate.core.run import Finding, Rule
from gate.core.spend import dollars_compared
from gate.verdict.findings import Findings
from gate.verdict.rises import WARN_ABOVE, WARNING_ALPHA, Levels, RiseTest


def note_rise(found: Findings, test: RiseTest, *, is_final: bool) -> None:
    """Unless `is_final`, the test was not played to its end, because the draft is proven worse in another way."""
    is_latency = test.measure == "latency_ms"
    name, rule = ("latency", Rule.MAX_LATENCY_INCREASE) if is_latency else ("cost", Rule.MAX_COST_INCREASE)
    levels = test.levels()
    if levels is None:
        if test.limit is not None and test.is_hidden_by_draft():
            remedy = "have it report its usage as main does, and list its model under `prices`"
            found.unknowns.append(f"the draft's {name} is unknown, so {rule} cannot be checked; {remedy}")
        elif test.limit is not None and not is_latency and test.tracks:
            found.warnings.append(f"{rule} was not checked, since the agent reports no tokens; put it behind the proxy")
        return
    change = _describe(test, levels)
    if test.is_above_limit() and test.is_proven(test.alpha):
        found.blocks.append(Finding(rule, f"{name} rose {change}, which is more than {rule} {test.limit:g} allows"))
    elif test.is_above_limit() and test.undecided:
        found.unknowns.append(f"{name} seems to have risen {change}, and errors or a limit kept us from settling it")
    elif test.is_above_limit() and is_final:
        found.warnings.append(f"{name} seems to have risen {change}, beyond {rule}, but that is not proven")
    elif test.looks_worse() and levels.rise > WARN_ABOVE and test.is_proven(WARNING_ALPHA):
        found.warnings.append(f"{name} rose {change}")


def _describe(test: RiseTest, levels: Levels) -> str:
    if test.measure == "cost":
        trials, unit = (1, "a trial") if levels.main >= 0.001 else (1000, "for a thousand trials")
        old, new = dollars_compared(trials * levels.main, trials * levels.draft)
    else:
        places = rounding.places_for([levels.main, levels.draft], least=0)
        old, new = (rounding.number(level, places=places) for level in (levels.main, levels.draft))
        old, unit = (old, "tokens a trial") if test.measure == "tokens" else (f"{old} ms", "ms a reply")
    amounts = f"from {old} to {new} {unit}"
    return f"by {rounding.percent(levels.rise, test.limit)}, {amounts}" if levels.main else amounts
