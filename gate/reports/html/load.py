"""The load test's section of report.html with its charts, which templates/load.html lays out."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from gate.core import codec
from gate.core.load import LoadResult, LoadTest
from gate.core.rounding import percent
from gate.reports import load_wording
from gate.reports.html.templating import assets, templates
from gate.reports.load_wording import millis
from gate.reports.wording import duration

_LIMITS: dict[str, tuple[str, Callable[[float, float], str]]] = {
    "max_p95_ms": ("p95", millis),
    "max_first_token_p95_ms": ("first-token p95", millis),
    "max_error_rate": ("errors", percent),
    "max_failed_rate": ("failed checks", percent),
    "max_slowdown": ("slowdown", percent),
}
_MOST_DOTS = 20

Point = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    colour: str  # a CSS variable, without its dashes
    points: Sequence[tuple[float, float | None]]  # None is a gap in the line
    dashed: bool = False


class Chart:
    """The geometry of a line chart. templates/chart.html draws it as inline SVG, which needs no script.

    Both axes start at zero. Positions are in the SVG's own units, from its top left corner.
    """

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


def section_from_file(path: Path) -> Markup:
    try:
        result = codec.load(LoadResult, path.read_bytes())
    except (OSError, ValueError):
        return Markup(templates.get_template("load_damaged.html").render())
    return section(result)


def section(result: LoadResult) -> Markup:
    limits = [
        f"{name} {show(it, it)}" for key, (name, show) in _LIMITS.items() if (it := result.limits.get(key)) is not None
    ]
    p95_limit = result.limits.get("max_p95_ms")
    tests = [(test, _figures(test, p95_limit), _charts(test, p95_limit)) for test in result.tests if test.requests]
    render = templates.get_template("load.html").render
    return Markup(render(style=assets("load.css"), limits=limits, tests=tests, wording=load_wording, duration=duration))


def _figures(test: LoadTest, p95_limit: float | None) -> list[tuple[str, str, bool]]:
    """The name and value of each headline figure, and whether to show it as bad."""
    times = test.latency_ms
    figures = [
        ("Answered a second", load_wording.throughput(test.per_second), False),
        ("Errors", percent(test.error_rate), test.errors > 0),
        ("p50", millis(times.p50), False),
        ("p95", millis(times.p95), p95_limit is not None and (times.p95 or 0) > p95_limit),
        ("p99", millis(times.p99), False),
    ]
    if test.first_token_ms:
        figures.append(("First token, p95", millis(test.first_token_ms.p95), False))
    return figures


def _charts(test: LoadTest, p95_limit: float | None) -> list[Chart]:
    slices = test.timeline
    half = slices[0].second / 2 if slices else 0  # a slice is drawn at its middle

    def over_time(name: str, colour: str, field: str) -> Series:
        return Series(name, colour, [(time_slice.second - half, getattr(time_slice, field)) for time_slice in slices])

    latency = [over_time("p50", "accent", "p50"), over_time("p95", "fg", "p95")]
    if p95_limit and p95_limit <= 3 * (test.latency_ms.max or 0):  # a far limit would flatten the lines
        latency.append(Series("limit on p95", "bad", [(0, p95_limit), (test.seconds, p95_limit)], dashed=True))
    rates = [over_time("answered", "good", "per_second")]
    rates += [over_time("failed", "bad", "errors_per_second")] if test.errors else []
    curves = [Series("draft", "accent", test.percentiles)]
    curves += [Series("baseline", "muted", test.baseline.percentiles, dashed=True)] if test.baseline else []
    return [
        Chart("Latency over time, ms", latency, test.seconds, " s"),
        Chart("Requests a second", rates, test.seconds, " s"),
        Chart("Latency by percentile, ms", curves, 100, "%"),
    ]


def _tick_step(highest: float) -> float:
    """A round number that divides the range from 0 to `highest` into at most five steps."""
    power = 10.0 ** math.floor(math.log10(highest / 5))
    return next(power * times for times in (1, 2, 5, 10) if highest / (power * times) <= 5 + 1e-9)
