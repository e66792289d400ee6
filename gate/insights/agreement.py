"""How well a judge agrees with labels."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

_Z = 1.959964
_NEARLY_ALWAYS = 0.9


@dataclass(frozen=True, slots=True)
class Rate:
    """`value` and its 95% interval are None where there was nothing to count."""

    count: int
    of: int
    value: float | None = None
    interval: tuple[float, float] | None = None


@dataclass(frozen=True, slots=True)
class Agreement:
    agreement: Rate
    false_passes: Rate  # of the rows labelled as failing
    false_fails: Rate  # of the rows labelled as passing
    kappa: float | None  # None where the labels are all alike
    kappa_interval: tuple[float, float] | None
    warning: str | None


def rate(count: int, of: int) -> Rate:
    """A share with Wilson's score interval, which is also valid for shares of 0 and 1."""
    if not of:
        return Rate(count, of)
    middle = (count + _Z**2 / 2) / (of + _Z**2)
    half = _Z * math.sqrt(count * (of - count) / of + _Z**2 / 4) / (of + _Z**2)
    return Rate(count, of, count / of, (max(0.0, middle - half), min(1.0, middle + half)))


def measure(pairs: Iterable[tuple[bool, bool]]) -> Agreement:
    """Each pair is a label and whether the judge passed that row."""
    table = Counter(pairs)
    rows = table.total()
    good, passed = table[True, True] + table[True, False], table[True, True] + table[False, True]
    agreement = rate(table[True, True] + table[False, False], rows)
    kappa = interval = None
    if 0 < good < rows and agreement.interval:
        chance = (good * passed + (rows - good) * (rows - passed)) / rows**2
        # The interval of the agreement, carried through Cohen's formula with the chance agreement held fixed.
        kappa, low, high = (
            max(-1.0, round((share - chance) / (1 - chance), 9))
            for share in (agreement.count / rows, *agreement.interval)
        )
        interval = (low, high)
    false_passes, false_fails = rate(table[False, True], rows - good), rate(table[True, False], good)
    warning = _warning(false_passes, false_fails, interval) if rows else None
    return Agreement(agreement, false_passes, false_fails, kappa, interval, warning)


def _warning(false_passes: Rate, false_fails: Rate, kappa_interval: tuple[float, float] | None) -> str | None:
    if false_passes.value is None or false_fails.value is None or kappa_interval is None:
        return "The labels are all alike, so a judge that gives one answer to everything could look perfect."
    for word, on_good, on_bad, result in (
        ("yes", 1 - false_fails.value, false_passes.value, "it would let regressions through"),
        ("no", false_fails.value, 1 - false_passes.value, "it would fail good conversations"),
    ):
        if (least := min(on_good, on_bad)) >= _NEARLY_ALWAYS:
            return f"This judge says {word} to {'' if least == 1 else 'nearly '}everything: {result}."
    if kappa_interval[0] <= 0:
        return "These rows do not show that the judge does better than chance."
    return None
