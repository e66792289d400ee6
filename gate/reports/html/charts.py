"""The geometry of a line chart. templates/chart.html draws it as inline SVG, which needs no script."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_MOST_DOTS = 20

Point = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    colour: str  # a CSS variable, without its dashes
    points: Sequence[tuple[float, float | None]]  # None is a gap in the line
    dashed: bool = False


class Chart:
    """Both axes start at zero. Positions are in the SVG's own units, from its top left corner."""

    width, height = 400, 200
    left, right, top, bottom = 48, 380, 10, 176  # the edges of the plot

    def __init__(self, title: str, series: Sequence[Series], x_max: float, x_unit: str) -> None:
        self.title = title
        self.series = [line for line in series if x_max > 0 and any(y is not None for _, y in line.points)]
        self._x_max, self._x_unit = x_max, x_unit
        highest = max((y or 0 for line in self.series for _, y in line.points), default=0) or 1
        self._y_step = _tick_step(highest)
        self._y_steps = math.ceil(highest * 1.02 / self._y_step)

    def x_ticks(self) -> list[tuple[float, str]]:
        step = _tick_step(self._x_max)
        values = (number * step for number in range(int(self._x_max / step + 1e-9) + 1))
        return [(self._x(value), f"{value:,.10g}{self._x_unit}") for value in values]

    def y_ticks(self) -> list[tuple[float, str]]:
        values = (number * self._y_step for number in range(self._y_steps + 1))
        return [(self._y(value), f"{value:,.10g}") for value in values]

    def segments(self, line: Series) -> Iterator[tuple[list[Point], bool]]:
        """Each unbroken part of a line: its positions, and whether to draw a dot at each."""
        is_sparse = len(line.points) <= _MOST_DOTS and not line.dashed
        for is_gap, points in itertools.groupby(line.points, key=lambda point: point[1] is None):
            if not is_gap:
                positions = [(self._x(x), self._y(y or 0)) for x, y in points]
                yield positions, is_sparse or len(positions) == 1

    def _x(self, value: float) -> float:
        return round(self.left + value / self._x_max * (self.right - self.left), 1)

    def _y(self, value: float) -> float:
        return round(self.bottom - value / (self._y_steps * self._y_step) * (self.bottom - self.top), 1)


def _tick_step(highest: float) -> float:
    """A round number that divides the range from 0 to `highest` into at most five steps."""
    power = 10.0 ** math.floor(math.log10(highest / 5))
    return next(power * times for times in (1, 2, 5, 10) if highest / (power * times) <= 5 + 1e-9)
