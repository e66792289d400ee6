"""Plays the shipped verdict against simulated agents whose true pass rates are known."""

import heapq
import random
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from gate.core.trial import Outcome, Purpose, Side
from gate.verdict.decision import Decision, decide
from gate.verdict.evidence import Evidence, Rules, SelectedCase, TrialSummary
from gate.verdict.looks import against_live_baseline
from gate.verdict.scheduler import Scheduler
from gate.verdict.track import PlannedTrial

PASS, FAIL = TrialSummary(Outcome.PASSED, 1.0), TrialSummary(Outcome.FAILED, 0.0, ("check",))
CRASH = TrialSummary(Outcome.ERROR, broke=True)
AT_ONCE = 8
ATTEMPTS = 3
RECORDINGS, TRIES_TO_RECORD = 5, 3

Rates = tuple[float, float]  # of main and of the draft
DrawRates = Callable[[random.Random, int], Rates]  # for the case with that number


def tau_like(rng: random.Random, index: int) -> Rates:
    rate = rng.betavariate(0.635, 0.877)
    return rate, rate


@dataclass(frozen=True)
class Scenario:
    rates: DrawRates = tau_like
    cases: int = 50
    history: int = 10  # earlier trials of each case on main
    history_rate: Callable[[random.Random, int, float], float] = lambda rng, index, rate: rate
    history_is_current: bool = True
    recorded: int = 0  # trials of each case in a recorded baseline, which then takes the place of the live one
    proxy: bool = False
    touched: float = 1.0  # behind the proxy, the share of cases in which the draft parts from main at once
    deviation: float | None = None  # with it, the rates are mean rubric scores
    crash_rates: Rates = (0.0, 0.0)
    costs: Rates | None = None  # typical ones of a trial; they vary from case to case, and from trial to trial
    competing: int = 0  # in that many cases, only the half of a pair that goes first can pass
    first_case: Literal["old", "new", "edited"] = "old"
    shards: int = 1
    repeat: int = 1
    look: Literal["quick", "close"] | None = None
    max_cost_increase: float | None = None


class SimulatedRun:
    def __init__(self, scenario: Scenario, rng: random.Random) -> None:
        self.scenario, self.rng = scenario, rng
        self.rates = [scenario.rates(rng, index) for index in range(scenario.cases)]
        self.paid = dict.fromkeys(Side, 0)  # conversations, fresh starts included
        self.seconds = 0.0
        self.durations: list[float] = []
        self.evidence = {str(index): Evidence() for index in range(scenario.cases)}
        self.selected = [self._case(index) for index in range(scenario.cases)]

    def play(self) -> Decision:
        scenario = self.scenario
        rules = Rules(
            scenario.cases, repeat=scenario.repeat, shards=scenario.shards, max_cost_increase=scenario.max_cost_increase
        )
        rules = rules if scenario.recorded else against_live_baseline(rules, scenario.look)
        for shard in range(scenario.shards if scenario.shards > 1 else 0):
            self._drive([case for case in self.selected if case.shard == shard], replace(rules, partial=True))
        self._drive(self.selected, rules)
        return decide(self.selected, self.evidence, rules)

    def seconds_flat_out(self) -> float:
        """What the same trials would have taken, had they all been known from the start."""
        ends = [0.0] * AT_ONCE
        for duration in self.durations:
            heapq.heapreplace(ends, ends[0] + duration)
        return max(ends)

    def _drive(self, cases: list[SelectedCase], rules: Rules) -> None:
        scheduler = Scheduler(cases, self.evidence, rules)
        playing: list[tuple[float, PlannedTrial, TrialSummary]] = []
        ordered: deque[tuple[PlannedTrial, bool]] = deque()
        while True:
            while len(playing) < AT_ONCE:
                if not ordered and (order := scheduler.next_order()):
                    order = order[::-1] if self.rng.random() < 0.5 else order
                    ordered += ((trial, trial is order[-1] and len(order) == 2) for trial in order)
                if not ordered:
                    break
                trial, goes_second = ordered.popleft()
                self.durations.append(self.rng.uniform(0.5, 1.5))
                result = self._play(int(trial.case_id), trial.side, goes_second=goes_second)
                heapq.heappush(playing, (self.seconds + self.durations[-1], trial, result))
            if not playing:
                return
            self.seconds, trial, result = heapq.heappop(playing)
            evidence = self.evidence[trial.case_id]
            stored = evidence.old_version if trial.purpose is Purpose.OLD_VERSION else evidence.side(trial.side)
            stored[trial.number] = result
            scheduler.trial_ended(trial.case_id)

    def _play(self, index: int, side: Side, *, goes_second: bool = False) -> TrialSummary:
        is_draft = side is Side.DRAFT
        rate = float(not goes_second) if index < self.scenario.competing else self.rates[index][is_draft]
        for attempt in range(ATTEMPTS):
            self.paid[side] += 1
            if self.rng.random() >= self.scenario.crash_rates[is_draft]:
                result = self._result(index, rate, is_draft=is_draft)
                return replace(result, restarted=True) if attempt else result
        return CRASH

    def _result(self, index: int, rate: float, *, is_draft: bool = False) -> TrialSummary:
        deviation, costs = self.scenario.deviation, self.scenario.costs
        if deviation is None:
            result = PASS if self.rng.random() < rate else FAIL
        elif (score := min(1.0, self.rng.gauss(rate, deviation))) >= 0.8:
            result = TrialSummary(Outcome.PASSED, score)
        else:
            result = TrialSummary(Outcome.FAILED, score, ("rubric",))
        if costs:
            return replace(result, cost=costs[is_draft] * (1 + index % 5) * self.rng.lognormvariate(0, 0.4))
        return result

    def _case(self, index: int) -> SelectedCase:
        scenario, (on_main, _) = self.scenario, self.rates[index]
        case = SelectedCase(str(index), live=not scenario.recorded, shard=index % scenario.shards)
        if scenario.recorded:
            return replace(case, record=tuple(self._result(index, on_main) for _ in range(scenario.recorded)))
        if index == 0 and scenario.first_case != "old":
            edited = scenario.first_case == "edited"
            return replace(case, new=not edited, edited=edited, has_old_version=edited)
        rate = scenario.history_rate(self.rng, index, on_main)
        history = tuple(self._result(index, rate) for _ in range(scenario.history))
        case = replace(case, history=history, history_is_current=scenario.history_is_current and bool(history))
        return self._replay(index, case) if scenario.proxy else case

    def _replay(self, index: int, case: SelectedCase) -> SelectedCase:
        """A model of replay. A case that fell parts from a recording as seldom as such a fall allows."""
        evidence, (on_main, on_draft) = self.evidence[case.id], self.rates[index]
        recordings = sorted(case.history, key=lambda trial: trial.outcome is not Outcome.PASSED)[:RECORDINGS]
        while not case.history and len(recordings) < TRIES_TO_RECORD and PASS not in recordings:
            recordings.append(self._play(index, Side.BASELINE))
            evidence.baseline[len(evidence.baseline)] = recordings[-1]
        if on_draft < on_main:
            parts = any(self.rng.random() > on_draft / on_main for _ in range(recordings.count(PASS)))
        else:
            parts = index < round(self.scenario.touched * self.scenario.cases)
        evidence.replays = {} if parts else dict(enumerate(recordings))
        return replace(case, same_as_main=not parts, played_to_record=len(evidence.baseline))
