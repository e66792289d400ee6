"""Measures the shipped verdict in simulation, against its targets: `make bench-verdict`."""

import argparse
import itertools
import random
import statistics
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace

from benchmarks.verdict_simulation import DrawRates, Rates, Scenario, SimulatedRun, tau_like
from gate.core.trial import Side
from gate.verdict.assurance import FALLS, SUITE_LOSS
from gate.verdict.looks import BREAK, DEEP_FALL, SHALLOW_FALL


def every(on_main: float, on_draft: float) -> DrawRates:
    return lambda rng, index: (on_main, on_draft)


def some(on_main: float, on_draft: float, cases: int = 1) -> DrawRates:
    """That many cases, among tau-like ones."""
    return lambda rng, index: (on_main, on_draft) if index < cases else tau_like(rng, index)


def steady(rng: random.Random, index: int) -> Rates:
    rate = float(rng.random() < 0.8)
    return rate, rate


def down_a_fifth(rng: random.Random, index: int) -> Rates:
    rate, _ = tau_like(rng, index)
    return rate, 0.8 * rate


def of_another_agent(rng: random.Random, index: int, rate: float) -> float:
    return tau_like(rng, index)[0]


def before_a_fix(rng: random.Random, index: int, rate: float) -> float:
    return rate if index else 0.05


@dataclass(frozen=True)
class Row:
    name: str
    scenario: Scenario
    at_most: float | None = None  # the share of runs that are blocked
    at_least: float | None = None
    limits: dict[str, float] = field(default_factory=dict)  # the most that a field of `Figures` may be
    fall: object = None  # what the report must not say that it has ruled out


@dataclass(frozen=True)
class Figures:
    blocked: float
    trials: float  # paid ones, a case
    draft_trials: float
    main_trials: float
    wrongly_ruled_out: float
    wall_time: float  # over that of the same trials played flat out


def _by_size(cases: int, trials: float, targets: tuple[float, ...]) -> list[Row]:
    plain = Scenario(cases=cases)
    changes = {
        "one case 0.95 to 0.05": (replace(plain, rates=some(*BREAK)), BREAK),
        "one case 0.9 to 0.3": (replace(plain, rates=some(*DEEP_FALL)), DEEP_FALL),
        "three cases 0.9 to 0.5": (replace(plain, rates=some(*SHALLOW_FALL, cases=3)), SHALLOW_FALL),
        "all down by a fifth": (replace(plain, rates=down_a_fifth), SUITE_LOSS),
        "all 0.9 to 0.72": (replace(plain, rates=every(0.9, 0.72)), SUITE_LOSS),
        "crashes in 30%": (replace(plain, crash_rates=(0, 0.3)), None),
    }
    wall_time = {"wall_time": 1.5} if cases == 50 else {}
    without = {"trials": 5.2} if cases == 50 else {}
    return [
        Row(f"{cases} cases: unchanged", plain, 0.01, limits={"trials": trials, **wall_time}),
        Row(f"{cases} cases: unchanged, no history", replace(plain, history=0), 0.01, limits=without | wall_time),
        Row(f"{cases} cases: unchanged, wrong history", replace(plain, history_rate=of_another_agent), 0.01),
        *(
            Row(f"{cases} cases: {name}", scenario, at_least=target, fall=fall)
            for (name, (scenario, fall)), target in zip(changes.items(), targets, strict=True)
        ),
    ]


def _replayed(name: str, touched: float, trials: float) -> list[Row]:
    scenario = Scenario(proxy=True, touched=touched)
    return [
        Row(f"Replay, {name} touched: unchanged", scenario, 0.01, limits={"trials": trials}),
        Row(f"Replay, {name} touched: one case 0.95 to 0.05", replace(scenario, rates=some(*BREAK)), None, 0.97),
    ]


_RUBRIC_FALLS, _RUBRIC_STAYS = Scenario(every(0.95, 0.88), deviation=0.03), Scenario(every(0.9, 0.9), deviation=0.08)
_RECORDED = Scenario(recorded=5)
_COST_LIMIT = Scenario(cases=10, max_cost_increase=0.5)
ROWS = [
    *_by_size(10, 12, (0.98, 0.92, 0.95, 0.62, 0.92, 0.98)),
    *_by_size(20, 6.2, (0.98, 0.90, 0.92, 0.62, 0.92, 0.98)),
    *_by_size(50, 2.0, (0.98, 0.50, 0.27, 0.58, 0.92, 0.98)),
    Row("No history: one case 0.95 to 0.05", Scenario(some(*BREAK), history=0), at_least=0.97, fall=BREAK),
    Row("Wrong history: one case 0.95 to 0.05", Scenario(some(*BREAK), history_rate=of_another_agent), fall=BREAK),
    *_replayed("none", 0, 0),
    *_replayed("10%", 0.1, 0.45),
    *_replayed("half", 0.5, 1.0),
    Row(
        "Replay, no history: a refactor",
        Scenario(proxy=True, touched=0, history=0),
        0,
        limits={"draft_trials": 0, "main_trials": 2.2},
    ),
    Row("5 cases, no history: unchanged", Scenario(cases=5, history=0), 0.01, limits={"trials": 10}),
    Row("5 cases, no history: all 0.9 to 0.6", Scenario(every(0.9, 0.6), cases=5, history=0), at_least=0.9),
    Row("Rubric scores: unchanged", _RUBRIC_STAYS, 0.01),
    Row("Rubric scores: unchanged, no history", replace(_RUBRIC_STAYS, history=0), 0.01),
    Row("Rubric scores: 0.95 to 0.88", _RUBRIC_FALLS, at_least=0.9),
    Row("Rubric scores: 0.95 to 0.88, no history", replace(_RUBRIC_FALLS, history=0), at_least=0.9),
    Row("Four shards: unchanged", Scenario(shards=4), 0.01),
    Row("Four shards: all 0.9 to 0.72", Scenario(every(0.9, 0.72), shards=4), at_least=0.85),
    Row(
        "Stale history: the change undoes a fix",
        Scenario(some(*BREAK), history_rate=before_a_fix, history_is_current=False),
        at_least=0.9,
    ),
    Row("A new case that passes 80%", Scenario(some(0.8, 0.8), first_case="new"), 0.02),
    Row("A new case that passes 5%", Scenario(some(0.05, 0.05), first_case="new"), at_least=0.9),
    Row("An edited case, unchanged", Scenario(first_case="edited")),
    Row("Unchanged: all 0.5", Scenario(every(0.5, 0.5)), 0.01),
    Row("Unchanged: all 0.9, 10 cases", Scenario(every(0.9, 0.9), cases=10), 0.01),
    Row("Unchanged: steady", Scenario(steady), 0),
    Row("Unchanged: 500 cases", Scenario(cases=500), 0.01),
    Row("Unchanged: both sides crash in 10%", Scenario(crash_rates=(0.1, 0.1)), 0.01),
    Row("Unchanged: halves of pairs compete, 10 cases", Scenario(every(0.95, 0.95), cases=10, competing=5), 0.01),
    Row("Cost limit of 50%, 10 cases: unchanged", replace(_COST_LIMIT, costs=(1, 1)), 0.01),
    Row("Cost limit of 50%, 10 cases: up by 25%", replace(_COST_LIMIT, costs=(1, 1.25))),
    Row("Cost limit of 50%, 10 cases: doubled", replace(_COST_LIMIT, costs=(1, 2))),
    Row("look: close, one case 0.9 to 0.3", Scenario(some(*DEEP_FALL), look="close"), fall=DEEP_FALL),
    Row("look: close, unchanged", Scenario(look="close"), 0.01),
    Row("Recorded: unchanged", _RECORDED, 0.01),
    Row("Recorded: unchanged, steady", replace(_RECORDED, rates=steady), 0, limits={"trials": 1}),
    Row("Recorded: one case 1.0 to 0", replace(_RECORDED, rates=some(1, 0)), at_least=0.99),
    Row("Recorded: one case 0.95 to 0.05", replace(_RECORDED, rates=some(*BREAK))),
    Row("Recorded: all 0.9 to 0.72", replace(_RECORDED, rates=every(0.9, 0.72))),
]


def simulate(row: Row, runs: int) -> Figures:
    rng = random.Random(row.name)
    claims = (
        FALLS[FALLS.index(row.fall) :] if row.fall in FALLS else [row.fall]
    )  # a shallow fall stands for deeper ones
    results = []
    for _ in range(runs):
        run = SimulatedRun(row.scenario, rng)
        decision = run.play()
        misled = decision.assurance is not None and any(str(it) in decision.assurance.ruled_out for it in claims)
        draft, main = (run.paid[side] / row.scenario.cases for side in Side)
        results.append((bool(decision.blocks), draft + main, draft, main, misled, run.seconds, run.seconds_flat_out()))
    *means, seconds, flat_out = map(statistics.fmean, zip(*results, strict=True))
    return Figures(*means, wall_time=seconds / flat_out if flat_out else 1)


def table_line(number: int, runs: int) -> tuple[str, bool]:
    row = ROWS[number]
    found = simulate(row, runs)
    targets = {}
    if row.at_most is not None:
        targets[f"≤ {row.at_most:.0%}"] = found.blocked <= row.at_most
    if row.at_least is not None:
        targets[f"≥ {row.at_least:.0%}"] = found.blocked >= row.at_least
    for name, most in row.limits.items():
        targets[f"{name.replace('_', ' ')} ≤ {most:g}"] = getattr(found, name) <= most
    target = ", ".join(text if met else f"{text} MISSED" for text, met in targets.items())
    misled = f"{found.wrongly_ruled_out:.1%}" if row.fall else ""
    cells = [row.name, f"{found.blocked:.2%}", f"{found.trials:.2f}", f"{found.wall_time:.2f}", misled, target]
    return f"| {' | '.join(cells)} |", all(targets.values())


def simpler_rules(runs: int) -> str:
    """How often rules that other tools use would block an unchanged agent with 50 tau-like cases."""
    rng = random.Random("simpler rules")

    def passes(rate: float, times: int) -> int:
        return sum(rng.random() < rate for _ in range(times))

    def blocks(rates: list[float]) -> tuple[bool, bool, bool]:
        flipped = [rate for rate in rates if passes(rate, 1) and not passes(rate, 1)]
        uncured = any(not passes(rate, 3) for rate in flipped)
        return bool(flipped), uncured, any(passes(rate, 5) >= 3 > passes(rate, 5) for rate in rates)

    results = [blocks([tau_like(rng, index)[0] for index in range(50)]) for _ in range(runs)]
    names = ("any flip from pass to fail", "a flip that three retries do not cure", "a flip of the majority of five")
    shares = map(statistics.fmean, zip(*results, strict=True))
    return "Unchanged, blocked by " + "; ".join(
        f"{name}: {share:.0%}" for name, share in zip(names, shares, strict=True)
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--rows", default="", help="only rows whose name holds this text")
    options = parser.parse_args()
    numbers = [number for number, row in enumerate(ROWS) if options.rows in row.name]
    print("| Scenario | Blocked | Paid trials a case | Wall time | Wrongly ruled out | Target |")
    print("|---|--:|--:|--:|--:|---|")
    all_met = True
    with ProcessPoolExecutor() as pool:
        for line, met in pool.map(table_line, numbers, itertools.repeat(options.runs)):
            print(line, flush=True)
            all_met = all_met and met
    print(f"\n{simpler_rules(options.runs)}")
    return 0 if all_met else 1


if __name__ == "__main__":
    raise SystemExit(main())
