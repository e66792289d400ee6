"""Line charts as inline SVG, which need no script."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

_WIDTH, _HEIGHT = 400, 200
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 20, 10, 24
_MOST_DOTS = 20


@dataclass(frozen=True, slots=True)
class Series:
    name: str
    colour: str  # a CSS variable, without its dashes
    points: Sequence[tuple[float, float | None]]  # None is a gap in the line
    dashed: bool = False

    @property
    def stroke(self) -> str:
        dashes = ' stroke-dasharray="5 4"' if self.dashed else ""
        return f'fill="none" stroke="var(--{self.colour})" stroke-width="2" stroke-linejoin="round"{dashes}'


def chart(title: str, series: Sequence[Series], x_most: float, x_unit: str) -> str:
    """Both axes start at zero. Gives "" where there is nothing to draw."""
    series = [line for line in series if any(y is not None for _, y in line.points)]
    if not series or x_most <= 0:
        return ""
    highest = max(y or 0 for line in series for _, y in line.points) or 1
    y_step, x_step = _step(highest), _step(x_most)
    y_steps = math.ceil(highest * 1.02 / y_step)

    def across(x: float) -> float:
        return round(_LEFT + x / x_most * (_WIDTH - _LEFT - _RIGHT), 1)

    def up(y: float) -> float:
        return round(_HEIGHT - _BOTTOM - y / (y_steps * y_step) * (_HEIGHT - _TOP - _BOTTOM), 1)

    parts = []
    for y in (step * y_step for step in range(y_steps + 1)):
        parts.append(f'<path d="M{_LEFT} {up(y)}H{_WIDTH - _RIGHT}" stroke="var(--line)"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{up(y) + 4}" text-anchor="end">{y:,.10g}</text>')
    for x in (step * x_step for step in range(int(x_most / x_step + 1e-9) + 1)):
        parts.append(f'<text x="{across(x)}" y="{_HEIGHT - 6}" text-anchor="middle">{x:,.10g}{escape(x_unit)}</text>')
    for line in series:
        for is_gap, stretch in itertools.groupby(line.points, key=lambda point: point[1] is None):
            places = [] if is_gap else [(across(x), up(y or 0)) for x, y in stretch]
            if places:
                parts.append(f'<polyline points="{" ".join(f"{x},{y}" for x, y in places)}" {line.stroke}/>')
            if len(places) == 1 or (len(line.points) <= _MOST_DOTS and not line.dashed):
                parts += [f'<circle cx="{x}" cy="{y}" r="2.5" fill="var(--{line.colour})"/>' for x, y in places]
    keys = "".join(
        f'<span><svg width="18" height="8" aria-hidden="true"><path d="M0 4H18" {line.stroke}/></svg> '
        f"{escape(line.name)}</span>"
        for line in series
    )
    return (
        f"<figure><figcaption><b>{escape(title)}</b>{keys}</figcaption>"
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(title)}" font-size="11"'
        f' fill="var(--muted)">{"".join(parts)}</svg></figure>'
    )


def _step(most: float) -> float:
    """A round number that cuts 0 to `most` into at most five."""
    power = 10.0 ** math.floor(math.log10(most / 5))
    return next(power * times for times in (1, 2, 5, 10) if most / (power * times) <= 5 + 1e-9)
