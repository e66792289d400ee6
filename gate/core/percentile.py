"""The one percentile that every report uses."""

import math
from collections.abc import Sequence


def percentile(ordered: Sequence[float], percent: float) -> float:
    """Uses the nearest rank, so the result is one of the values. `ordered` must be sorted and not empty."""
    rank = math.ceil(len(ordered) * percent / 100 - 1e-9)  # a rounding error must not push a whole rank up by one
    return ordered[max(0, rank - 1)]
