"""The one rule by which every report rounds a figure.

A half rounds away from zero, so 0.625 is 0.63. A figure gets more digits where fewer would hide on which side of a
limit it lies, or that it differs from the figure beside it. So 0.799 is never shown as 0.80 next to a floor of 0.8.
"""

from collections.abc import Iterable
from decimal import ROUND_HALF_UP, Context, Decimal

BANDS = ((0.9, "excellent"), (0.8, "good"), (0.7, "acceptable"), (0.6, "poor"))

_MOST_PLACES = 9  # smaller differences are floating-point noise, and no verdict goes by them
_CONTEXT = Context(prec=400, rounding=ROUND_HALF_UP)  # wide enough for any float

Limit = float | None  # None stands for a limit that is not set


def places_for(values: Iterable[float | None], limits: Iterable[Limit] = (), least: int = 2) -> int:
    """The fewest decimal places that keep different values apart, and each on its own side of every limit."""
    exact, bounds = ({_rounded(it, _MOST_PLACES) for it in some if it is not None} for some in (values, limits))
    for places in range(least, _MOST_PLACES):
        shown = {value: _rounded(value, places) for value in exact}
        keeps_sides = all(shown[value].compare(bound) == value.compare(bound) for value in exact for bound in bounds)
        if keeps_sides and len(set(shown.values())) == len(exact):
            return places
    return _MOST_PLACES


def number(value: float, *limits: Limit, places: int = 2) -> str:
    """The value with that many decimal places, or more if a limit needs them."""
    if any(limit is not None for limit in limits):  # the search is slow, and the page rounds a time for every call
        places = places_for([value], limits, places)
    shown = _rounded(value, places)
    return f"{shown or abs(shown):,f}"  # never "-0.00"


def score_places(scores: Iterable[float | None], *limits: Limit) -> int:
    """For scores that are shown side by side. Only a full score reads as 1.00, and each stays within its band."""
    return places_for(scores, (0, 1, *(floor for floor, _ in BANDS), *limits))


def score(value: float, *limits: Limit) -> str:
    return number(value, places=score_places([value], *limits))


def change(value: float, *limits: Limit, places: int = 2) -> str:
    """A difference, with its sign. Only no difference at all reads as +0.00."""
    shown = number(value, 0, *limits, places=places)
    return shown if shown.startswith("-") else f"+{shown}"


def percent(share: float, *limits: Limit) -> str:
    """A share of 1, in whole percent where that is enough. Only none reads as 0%, and only all as 100%."""
    return number(100 * share, 0, 100, *(100 * limit for limit in limits if limit is not None), places=0) + "%"


def in_full(limit: float) -> str:
    """A limit that the user set, which is never rounded."""
    return number(limit, limit)


def _rounded(value: float | Decimal, places: int) -> Decimal:
    exact = value if isinstance(value, Decimal) else Decimal(f"{value:.{_MOST_PLACES}f}")
    return exact.quantize(Decimal(1).scaleb(-places), context=_CONTEXT) if exact.is_finite() else exact
