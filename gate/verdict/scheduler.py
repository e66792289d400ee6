"""Hands out the trials that the tests ask for, within the limit on their number.

What the tests ask for depends on nothing but the results, so a resumed run or a merge of shards gets the same verdict
as a single run.
"""

import math
from collections import deque
from collections.abc import Mapping, Sequence

from gate.core.trial import Purpose
from gate.verdict.evidence import Evidence, Rules, SelectedCase
from gate.verdict.findings import Findings
from gate.verdict.known_failures import try_known_failure
from gate.verdict.procedure import Procedure
from gate.verdict.rounds.procedure import RoundsProcedure
from gate.verdict.track import Order, PlannedTrial, Steps, Track


class Scheduler:
    """Add each ordered trial to `evidence_of` when it ends, and then call `trial_ended`.

    A case's further trials go ahead of other cases' first ones, so that few are left to wait for at the end. With
    `first_look_first` they go behind them.
    """

    def __init__(
        self,
        selected: Sequence[SelectedCase],
        evidence_of: Mapping[str, Evidence],
        rules: Rules,
        *,
        first_look_first: bool = False,
    ) -> None:
        self.tracks = {case.id: Track(case, evidence_of[case.id]) for case in selected}
        self.tested = [track for track in self.tracks.values() if not track.case.known_failure]
        self.ordered = 0  # trials so far
        self._procedure = (Procedure if rules.look else RoundsProcedure)(self.tested, rules)
        self._stages = self._procedure.stages()
        self._first_look_first = first_look_first
        self._queue: deque[Order] = deque()
        self._waiting: dict[str, tuple[Steps, list[PlannedTrial]]] = {}
        self._trials_left = math.inf
        if rules.max_trials is not None and selected:
            share = len(selected) / rules.selected if rules.partial else 1
            stored = (track.evidence for track in self.tracks.values())
            played = sum(len(it.draft) + len(it.baseline) + len(it.old_version) for it in stored)
            self._trials_left = math.ceil(rules.max_trials * share) - played
        known = {it.id: try_known_failure(self.tracks[it.id], rules) for it in selected if it.known_failure}
        self._begin(next(self._stages) | known)
        self._go_on(complete=True)

    @property
    def is_finished(self) -> bool:
        """Whether the tests ask for no more trials."""
        return not self._waiting

    @property
    def had_first_look(self) -> bool:
        return not any(trial.purpose is Purpose.FIRST for _, trials in self._waiting.values() for trial in trials)

    def next_order(self) -> Order | None:
        """None if there is nothing to play until another trial has ended."""
        while self._queue:
            order = self._queue.popleft()
            if order[0].purpose is Purpose.FIRST:
                return order
            if len(order) <= self._trials_left:
                self._trials_left -= len(order)
                return order
        return None

    def trial_ended(self, case_id: str) -> None:
        steps, trials = self._waiting.get(case_id, (None, []))
        if steps and all(map(self._is_stored, trials)):
            orders = self._advance(case_id, steps)
            if self._first_look_first:
                self._queue.extend(orders)
            else:
                self._queue.extendleft(reversed(orders))
            self._go_on(complete=True)

    def findings(self) -> Findings:
        """Ends the run here. Tests that still lack trials make do with those that there are."""
        while self._waiting:
            for steps, _ in self._waiting.values():
                steps.close()
            self._waiting.clear()
            self._go_on(complete=False)
        return self._procedure.findings()

    def _go_on(self, *, complete: bool) -> None:
        """Begin stage after stage, until one has to wait for trials."""
        while not self._waiting:
            try:
                self._begin(self._stages.send(complete))
            except StopIteration:
                return
            complete = True

    def _begin(self, stage: dict[str, Steps]) -> None:
        for case_id, steps in stage.items():
            self._queue += self._advance(case_id, steps)

    def _advance(self, case_id: str, steps: Steps) -> list[Order]:
        self._waiting.pop(case_id, None)
        if orders := next(steps, []):
            trials = [trial for order in orders for trial in order]
            self._waiting[case_id] = steps, trials
            self.ordered += len(trials)
            self._trials_left -= sum(trial.purpose is Purpose.FIRST for trial in trials)
        return orders

    def _is_stored(self, trial: PlannedTrial) -> bool:
        evidence = self.tracks[trial.case_id].evidence
        return trial.number in (
            evidence.old_version if trial.purpose is Purpose.OLD_VERSION else evidence.side(trial.side)
        )
