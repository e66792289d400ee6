"""The speed targets, in groups that can be run apart."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from benchmarks.speed.bench import AT_ONCE, RIVAL, Bench, Job

AGENTS = ("http", "openai")
_DELAY_MS = 200
_SHORT, _LONG = 1_000, 100_000  # bytes a reply


@dataclass(frozen=True)
class Row:
    what: str
    ours: float
    other: float
    other_is: str
    unit: str
    most: float  # the target for the ratio
    least: float = 0.0

    @property
    def ratio(self) -> float:
        return self.ours / self.other

    @property
    def met(self) -> bool:
        return self.least <= self.ratio <= self.most


Scale = Callable[[int], int]
Group = Callable[[Bench, Scale], Iterator[Row]]


def _cases(number: int) -> str:
    return "1 case" if number == 1 else f"{number:,} cases"


def _beside_rival(size: int, most_cpu: float) -> Group:
    def rows(bench: Bench, scaled: Scale) -> Iterator[Row]:
        cases = scaled(size)
        *ours, rival = bench.measure(*(Job(tool, cases) for tool in (*AGENTS, RIVAL)))
        for agent, cost in zip(AGENTS, ours, strict=True):
            yield Row(f"CPU, {_cases(cases)}, {agent}", cost.cpu, rival.cpu, RIVAL, "s", most_cpu)
            yield Row(f"Memory, {_cases(cases)}, {agent}", cost.memory, rival.memory, RIVAL, "MB", 0.65)

    return rows


def _wall(bench: Bench, scaled: Scale) -> Iterator[Row]:
    cases = scaled(1000)
    ideal = math.ceil(cases / AT_ONCE) * _DELAY_MS / 1000
    *ours, rival = bench.measure(*(Job(tool, cases, _DELAY_MS) for tool in (*AGENTS, RIVAL)))
    for agent, cost in zip(AGENTS, ours, strict=True):
        what = f"Wall, {_cases(cases)} at {_DELAY_MS} ms, {agent}"
        yield Row(what, cost.wall, ideal, f"ideal; {RIVAL} {rival.wall:.2f} s", "s", 1.25)


def _growth(bench: Bench, scaled: Scale) -> Iterator[Row]:
    few = scaled(1000)
    for agent in AGENTS:
        small, large = bench.measure(Job(agent, few), Job(agent, 10 * few))
        yield Row(f"CPU, {_cases(10 * few)}, {agent}", large.cpu, small.cpu, _cases(few), "s", 11)


def _transcripts(bench: Bench, scaled: Scale) -> Iterator[Row]:
    """Replies in flight must be held, so the bound is not 1. Holding all would add 200 MB at full size."""
    cases = scaled(2000)
    short, long = bench.measure(*(Job("http", cases, 0, size) for size in (_SHORT, _LONG)))
    what = f"Memory, {_cases(cases)}, replies of {_LONG // 1000} kB"
    yield Row(what, long.memory, short.memory, f"replies of {_SHORT // 1000} kB", "MB", 1.25)


def _load(bench: Bench, scaled: Scale) -> Iterator[Row]:
    p50 = bench.load_p50(_DELAY_MS, max(3, scaled(20)))
    yield Row(f"`gate load` p50, {AT_ONCE} users", p50, _DELAY_MS, "the server's delay", "ms", 1.1, least=0.9)


GROUPS: dict[str, Group] = {
    "1": _beside_rival(1, 0.4),
    "2000": _beside_rival(2000, 0.25),
    "10000": _beside_rival(10_000, 0.25),
    "wall": _wall,
    "growth": _growth,
    "transcripts": _transcripts,
    "load": _load,
}
