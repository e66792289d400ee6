"""The one percentile that every report uses."""

import math
from collections.abc import Sequence


def percentile(ordered: Sequence[float], percent: float) -> float:
    """By nearest rank, so it is a value that was seen. `ordered` is sorted and not empty."""
    rank = math.ceil(len(ordered) * percent / 100 - 1e-9)  # a rounding error must not push a whole rank up by one
    return ordered[max(0, rank - 1)]
