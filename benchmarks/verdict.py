"""Simulates the shipped verdict on agents whose true pass rates are known: `make bench-verdict`."""

import argparse
import csv
import itertools
import random
import statistics
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from gate.core.trial import Outcome, Side
from gate.verdict import confirm
from gate.verdict.decision import decide
from gate.verdict.evidence import Evidence, Rules, SelectedCase, TrialSummary
from gate.verdict.scheduler import Scheduler

PASS, FAIL = TrialSummary(Outcome.PASSED, 1.0), TrialSummary(Outcome.FAILED, 0.0, ("check",))
TAU_TRIALS = Path(__file__).resolve().parents[2] / "shared" / "data" / "tau_airline_gpt4o_trials.csv"

Rates = tuple[float, float]  # of the baseline and of the draft


def tau_like(rng: random.Random, index: int) -> Rates:
    rate = rng.betavariate(0.635, 0.877)
    return rate, rate


def steady(rng: random.Random, index: int) -> Rates:
    rate = float(rng.random() < 0.8)
    return rate, rate


def every(baseline: float, draft: float) -> Callable[[random.Random, int], Rates]:
    return lambda rng, index: (baseline, draft)


def one(baseline: float, draft: float, rest=tau_like) -> Callable[[random.Random, int], Rates]:
    return lambda rng, index: (baseline, draft) if index == 0 else rest(rng, index)


@dataclass(frozen=True)
class Row:
    name: str
    rates: Callable[[random.Random, int], Rates]
    at_most: float | None = None  # the targets: a share of runs blocked, and trials a case
    at_least: float | None = None
    most_trials: float | None = None
    cases: int = 50
    shards: int = 1
    repeat: int = 1
    recorded: int = 0
    deviation: float | None = None  # with it, the rates are mean rubric scores

    def play(self, rng: random.Random, rate: float) -> TrialSummary:
        if self.deviation is None:
            return PASS if rng.random() < rate else FAIL
        score = min(1.0, rng.gauss(rate, self.deviation))
        return TrialSummary(Outcome.PASSED, score) if score >= 0.8 else TrialSummary(Outcome.FAILED, score, ("rubric",))


ROWS = [
    Row("Unchanged, tau-like", tau_like, at_most=0.01, most_trials=4.2),
    Row("Unchanged, all 0.5", every(0.5, 0.5), at_most=0.01),
    Row("Unchanged, all 0.9", every(0.9, 0.9), at_most=0.01),
    Row("Unchanged, steady", steady, at_most=0.0, most_trials=2),
    Row("Unchanged, tau-like, 500 cases", tau_like, at_most=0.01, cases=500),
    Row("Unchanged, all 0.5, 500 cases", every(0.5, 0.5), at_most=0.01, cases=500),
    Row("Unchanged, all 0.9, 500 cases", every(0.9, 0.9), at_most=0.01, cases=500),
    Row("Unchanged, tau-like, four shards", tau_like, at_most=0.01, shards=4),
    Row("Unchanged rubric scores (0.9, deviation 0.08)", every(0.9, 0.9), at_most=0.01, deviation=0.08),
    Row("One case 1.0 to 0, among tau-like", one(1.0, 0.0), at_least=0.99),
    Row("One case 0.95 to 0.05, among tau-like", one(0.95, 0.05), at_least=0.85),
    Row("Every case 0.9 to 0.72", every(0.9, 0.72), at_least=0.85),
    Row("Every case 0.9 to 0.72, four shards", every(0.9, 0.72), at_least=0.85, shards=4),
    Row("Rubric scores 0.95 to 0.88 (deviation 0.03)", every(0.95, 0.88), at_least=0.9, deviation=0.03),
    Row("Recorded: unchanged, tau-like", tau_like, at_most=0.01, recorded=5),
    Row("Recorded: unchanged, all 0.5", every(0.5, 0.5), at_most=0.01, recorded=5),
    Row("Recorded: unchanged, steady", steady, at_most=0.0, most_trials=1, recorded=5),
    Row("Recorded: one case 1.0 to 0", one(1.0, 0.0), at_least=0.99, recorded=5),
    Row("Recorded: one case 0.95 to 0.05", one(0.95, 0.05), recorded=5),
    Row("Recorded: every case 0.9 to 0.72", every(0.9, 0.72), recorded=5),
    Row("One case 1.0 to 0.5, among tau-like", one(1.0, 0.5)),
    Row("One case 1.0 to 0.5, --repeat 3", one(1.0, 0.5), repeat=3),
    Row("One case 0.95 to 0.05, --repeat 3", one(0.95, 0.05), repeat=3),
    Row("Every case 0.9 to 0.72, 10 cases", every(0.9, 0.72), cases=10),
    Row("Every case 0.9 to 0.72, 10 cases, --repeat 10", every(0.9, 0.72), cases=10, repeat=10),
    Row("Every case 0.9 to 0.85", every(0.9, 0.85)),
]


def run_gate(row: Row, rates: list[Rates], rng: random.Random) -> tuple[bool, int]:
    """Whether it blocks, and the trials that it played."""
    selected = [
        SelectedCase(
            str(index),
            live=not row.recorded,
            record=tuple(row.play(rng, baseline) for _ in range(row.recorded)),
            shard=index % row.shards,
        )
        for index, (baseline, _) in enumerate(rates)
    ]
    evidence_of = {case.id: Evidence() for case in selected}
    rules = Rules(selected=len(selected), repeat=row.repeat, shards=row.shards)
    shards = [([s for s in selected if s.shard == n], replace(rules, partial=True)) for n in range(row.shards)]
    trials = 0
    for part, its_rules in [*(shards if row.shards > 1 else ()), (selected, rules)]:
        scheduler = Scheduler(part, evidence_of, its_rules)
        while next_trials := scheduler.review().next_trials:
            trials += len(next_trials)
            for case_id, side, index in next_trials:
                evidence_of[case_id].side(side)[index] = row.play(rng, rates[int(case_id)][side is Side.DRAFT])
    return bool(decide(selected, evidence_of, rules).blocks), trials


def run_others(row: Row, rates: list[Rates], rng: random.Random) -> list[bool]:
    """Any flip from pass to fail; a flip that three retries do not cure; a flip of the majority of five repeats."""

    def passes(rate: float, times: int) -> int:
        return sum(row.play(rng, rate).outcome is Outcome.PASSED for _ in range(times))

    flipped = [draft for baseline, draft in rates if passes(baseline, 1) and not passes(draft, 1)]
    return [
        bool(flipped),
        any(not passes(draft, 3) for draft in flipped),
        any(passes(baseline, 5) >= 3 > passes(draft, 5) for baseline, draft in rates),
    ]


def simulate(row: Row, runs: int, *, others: bool = False) -> list[float]:
    """The share of runs that gate blocks, its trials a case, and the share that each of the other rules blocks."""
    rng, other_rng = random.Random(row.name), random.Random(f"{row.name}, others")
    results = []
    for _ in range(runs):
        rates = [row.rates(rng, index) for index in range(row.cases)]
        blocked, trials = run_gate(row, rates, rng)
        results.append([blocked, trials / row.cases, *(run_others(row, rates, other_rng) if others else ())])
    return [statistics.fmean(column) for column in zip(*results, strict=True)]


def table_line(number: int, runs: int) -> tuple[str, bool]:
    row = ROWS[number]
    blocked, trials, *others = simulate(row, runs, others=True)
    targets = {}
    if row.at_most is not None:
        targets[f"≤ {row.at_most:.0%}"] = blocked <= row.at_most
    if row.at_least is not None:
        targets[f"≥ {row.at_least:.0%}"] = blocked >= row.at_least
    if row.most_trials is not None:
        targets[f"≤ {row.most_trials:g} trials"] = trials <= row.most_trials
    target = ", ".join(text if met else f"{text} MISSED" for text, met in targets.items())
    cells = [row.name, f"{blocked:.2%}", f"{trials:.2f}", target, *(f"{share:.0%}" for share in others)]
    return f"| {' | '.join(cells)} |", all(targets.values())


def tau_suspects(path: Path) -> dict[tuple[int, int], list[str]]:
    """For each ordered pair of real runs of one unchanged agent, the tasks that the screening step suspects."""
    runs: defaultdict[int, dict[str, TrialSummary]] = defaultdict(dict)
    with path.open() as file:
        for line in csv.DictReader(file):
            runs[int(line["trial"])][line["task_id"]] = PASS if float(line["reward"]) else FAIL
    return {
        (baseline, draft): [
            task for task in runs[draft] if confirm.worse_aspects([runs[draft][task]], [runs[baseline][task]])
        ]
        for baseline, draft in itertools.permutations(runs, 2)
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--rows", default="", help="only rows whose name holds this text")
    parser.add_argument("--tau", type=Path, default=TAU_TRIALS, help="a CSV of task_id, trial and reward")
    options = parser.parse_args()
    numbers = [number for number, row in enumerate(ROWS) if options.rows in row.name]
    print("| Agent | gate blocks | Trials a case | Target | Any flip | Retry three | Five repeats |")
    print("|---|--:|--:|---|--:|--:|--:|")
    all_met = True
    with ProcessPoolExecutor() as pool:
        for line, met in pool.map(table_line, numbers, itertools.repeat(options.runs)):
            print(line, flush=True)
            all_met = all_met and met
    if options.tau.exists():
        print()
        for (baseline, draft), tasks in tau_suspects(options.tau).items():
            print(f"baseline run {baseline}, draft run {draft}: {len(tasks)} suspects: {', '.join(tasks)}")
    return 0 if all_met else 1


if __name__ == "__main__":
    raise SystemExit(main())
