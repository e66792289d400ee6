"""Plays one trial to its end: live, with fresh starts after errors, or as a replay of one of main's recordings."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import count
from typing import TYPE_CHECKING

from gate.agents.mocks import MocksBypassed
from gate.core.case import Case
from gate.core.errors import Fault, FaultKind, TrialError
from gate.core.recording import ReplayDiffers
from gate.core.spend import Usage
from gate.core.trial import Outcome, Purpose, Side, Trial
from gate.llm.meter import Budget, Meter
from gate.net.retries import Backoff, RateLimit, StillRateLimited
from gate.play.playback import Playback, model_times
from gate.play.player import Player
from gate.play.recorder import Recorder
from gate.play.replay_difference import find_difference
from gate.play.scoring import score_trial
from gate.play.user_functions import TrialFunctions, around_trial
from gate.runner.conclusion import Ending
from gate.runner.listener import Listener
from gate.runner.mock_guard import MockGuard
from gate.runner.outages import IN_A_RUN, OutageDetector
from gate.runner.prepare import RunSetup
from gate.runner.replay_rules import can_be_recorded, ignored_patterns, removed_times
from gate.runner.run_folder import RunFolder
from gate.runner.sides import Sides
from gate.runner.throttle import Throttle
from gate.transcripts.blanking import Blanker
from gate.transcripts.fingerprints import Splitter

if TYPE_CHECKING:
    from gate.judge.model_judge import ModelJudge

FRESH_STARTS = 2
_SPENT = (FaultKind.MAX_COST, FaultKind.MAX_RUN_COST)
_FINAL = (*_SPENT, FaultKind.QUOTA, FaultKind.CHECK, FaultKind.HOOK)
_OUTAGES = (FaultKind.UNREACHABLE, FaultKind.UNAVAILABLE)
_AFTER_OUTAGE = Backoff(0.15, factor=3)


@dataclass(frozen=True, slots=True)
class Replay:
    trial: Trial  # neither masked nor stored
    difference: str | None  # the first; None if requests, transcript and check results were the recording's
    own_ms: float  # what the agent's replies took without the model
    new_uuids: dict[str, str]  # as in Playback
    new_times: dict[str, str]


@dataclass
class TrialRunner:
    """Sets `ending.stopped` if the run cannot go on. The trials that are under way are then left to finish."""

    setup: RunSetup
    folder: RunFolder
    listeners: Sequence[Listener]
    ending: Ending
    player: Player
    judge: "ModelJudge | None"
    sides: Sides

    def __post_init__(self) -> None:
        error = self.sides.baseline_error
        self.concurrency = self.setup.project.config.settings.limits.concurrency
        self._throttle = Throttle(self.concurrency)
        self._outages: defaultdict[str, OutageDetector] = defaultdict(OutageDetector)  # by side or role
        self._hook_faults = dict.fromkeys(Side, 0)  # in a row
        self._rate_limits = {side: RateLimit() for side in Side}
        self.guard = MockGuard(self.setup.project.config.settings, self.folder.tally.real_tools)
        self._ignore = ignored_patterns(self.setup.project, self.setup.plan.request.target)
        self.player.before_turn = self._before_turn
        if error and self.sides.baseline_expected:
            self.ending.baseline_down = Fault(FaultKind.UNREACHABLE, error)

    async def play(self, trial: Trial, case: Case) -> None:
        """Play one trial, starting it afresh where the conversation ends in error."""
        failures = refusals = 0
        while True:
            if trial.side is Side.BASELINE and self.ending.baseline_down:
                self.player.begin(case, trial)
                trial.error, trial.ended = self.ending.baseline_down, trial.started
                return self.store(trial, case)
            async with self._guarded(trial, case), self._throttle.slot():
                try:
                    self.player.budget.admit()
                except TrialError as spent:
                    self.ending.run_out_of_money(str(spent))
                if self.ending.stopped:
                    return None
                error = await self._attempt(trial, case)
                if error is None or error.fault.source == "judge" or _is_final(error) or self._is_unsafe(trial, case):
                    pause = None
                elif error.fault.kind is FaultKind.RATE_LIMITED:
                    pause, refusals = self._slow_down(trial, error, refusals), refusals + 1
                else:
                    pause, failures = _pause_after(error, failures), failures + 1
                if pause is None:
                    self._check_for_outage(trial)
                    self._check_hooks(trial)
                    return self.store(trial, case)
            trial.retried = True
            self.store(trial, case)
            attempt = trial.attempt + 1
            trial = Trial(case_id=case.id, side=trial.side, index=trial.index, purpose=trial.purpose, attempt=attempt)
            await asyncio.sleep(pause)

    async def replay(self, recording: Trial, case: Case, side: Side) -> Replay:
        """Play one side with the recording's replies, until the first difference. No provider is called."""
        trial = Trial(case_id=case.id, side=side, purpose=Purpose.REPLAY)
        if side is Side.BASELINE and self.ending.baseline_down:
            return Replay(trial, self.ending.baseline_down.message, 0.0, {}, {})
        playback, own_ms = Playback(recording, self._splitter(trial), self.setup.project.config.env), 0.0
        async with self._guarded(trial, case), self._throttle.slot():
            meter = self.player.begin(case, trial)
            meter.playback, meter.budget, meter.spend = playback, Budget(), {}
            try:
                async with around_trial(self.sides.functions[side], case, trial) as functions:
                    await self._converse(trial, functions.case, meter)
                    own_ms = sum(exchange.latency_ms for exchange in trial.transcript.exchanges)
                    for exchange, model_ms in zip(trial.transcript.exchanges, model_times(recording), strict=False):
                        exchange.latency_ms = round(exchange.latency_ms + model_ms, 3)
                    await self._score(functions, meter)
            except TrialError as error:
                trial.outcome, trial.score, trial.error = Outcome.ERROR, None, error.fault
            trial.ended = time.time()
        self._note_replay(trial, case, meter)
        ignore = [pattern.pattern for pattern in self._ignore]
        blanker = cache(lambda: Blanker.of([recording, trial], ignore, self.setup.plan.run.started))
        mask = self.setup.project.redactor.reason
        difference = meter.not_replayable or find_difference(trial, playback, lambda text: blanker()(mask(text)))
        trial.replayed_calls = sum(call.role == "agent" for call in recording.recording)
        return Replay(trial, difference, own_ms, playback.new_uuids, playback.new_times)

    def _note_replay(self, trial: Trial, case: Case, meter: Meter) -> None:
        """A replay costs only what the agent spent around the proxy. A real tool that ran in it is not forgotten."""
        trial.generations = [replace(generation, usage=Usage()) for generation in trial.generations]
        if meter.unseen.calls:
            trial.spend["agent"] = meter.unseen
            self.player.budget.spent += meter.unseen.known_cost
        if trial.real_tools:
            self.store(replace(trial, retried=True), case)
        elif trial.spend:
            self.folder.tally.count_spending(trial)

    @cached_property
    def removed_times(self) -> set[str]:
        return removed_times(self.setup.project)

    def _splitter(self, trial: Trial) -> Splitter:
        return Splitter(trial, self._ignore, self.setup.plan.run.started)

    def _guarded(self, trial: Trial, case: Case) -> contextlib.AbstractAsyncContextManager[None]:
        agent = self.setup.draft if trial.side is Side.DRAFT else self.setup.baseline.agent
        if agent and agent.abilities.mocks and not agent.is_sandbox:
            return self.guard.alone_until_proven(case, trial)
        return contextlib.nullcontext()

    def _is_unsafe(self, trial: Trial, case: Case) -> bool:
        return self.guard.objection(case, trial.side) is not None

    async def _before_turn(self, case: Case, trial: Trial) -> None:
        await self._throttle.wait_for_turn()
        if trial.transcript.exchanges and (objection := self.guard.objection(case, trial.side)):
            raise objection

    async def _attempt(self, trial: Trial, case: Case) -> TrialError | None:
        meter = self.player.begin(case, trial)
        if not any(case.function_calls()):  # what a hook set up for a stored conversation is gone
            meter.earlier_cost = self.folder.take_unjudged(trial)
        played, recorder = bool(trial.transcript.exchanges), None
        if trial.side is Side.BASELINE and can_be_recorded(self.setup.baseline.agent):
            recorder = Recorder(self._splitter(trial), self.setup.project.config.env, self.setup.project.redactor)
            meter.on_recorded = recorder.note
        try:
            async with around_trial(self.sides.functions[trial.side], case, trial) as functions:
                if not played:
                    await self._converse(trial, functions.case, meter)
                    played = True
                await self._score(functions, meter)
            if recorder:
                recorder.finish(meter)
        except TrialError as error:
            if played and error.fault.kind in _SPENT:
                error.fault = replace(error.fault, source="judge")  # only the judging is missing
            trial.outcome, trial.score, trial.error = Outcome.ERROR, None, error.fault
            return error
        except asyncio.CancelledError:
            self._keep_interrupted(trial, case, played=played)
            raise
        finally:
            trial.ended = time.time()
        return None

    async def _converse(self, trial: Trial, case: Case, meter: Meter) -> None:
        agent = self.sides.draft if trial.side is Side.DRAFT else self.sides.baseline
        assert agent is not None
        if objection := self.guard.objection(case, trial.side):
            raise objection
        self._describe_side(trial)
        try:
            await self.player.play(case, trial, agent, meter)
        except MocksBypassed as bypass:
            trial.real_tools = bypass.tools
            self.guard.note_bypass(case, trial.side)
            raise
        if meter.playback is None:
            self._throttle.served()
            self._rate_limits[trial.side].answered()

    def _describe_side(self, trial: Trial) -> None:
        project, baseline, is_draft = self.setup.project, self.setup.baseline, trial.side is Side.DRAFT
        trial.checkout = str(project.root if is_draft or not baseline.at_base else project.base_root)
        agent = self.setup.draft if is_draft else baseline.agent
        if self.player.baggage and agent and (proxy := agent.model_proxy):
            # In a replay, the agent's own spans would show tokens that nobody paid for.
            trial.traced_by = "agent" if proxy.traces_itself and trial.purpose is not Purpose.REPLAY else "gate"

    async def _score(self, functions: TrialFunctions, meter: Meter) -> None:
        """After a fault of the judge, only the judging is repeated."""
        trial, case = functions.trial, functions.case
        threshold = self.setup.policy.case_threshold if case.threshold is None else case.threshold
        for failures in count():
            try:
                await score_trial(trial, case, self.judge, threshold, meter, functions.check)
                meter.check()
                break
            except TrialError as error:
                pause = _pause_after(error, failures)
                if error.fault.source != "judge" or _is_final(error) or pause is None:
                    raise
            await asyncio.sleep(pause)

    def _keep_interrupted(self, trial: Trial, case: Case, *, played: bool) -> None:
        """A finished conversation is stored, for a resumed run to judge."""
        if played:
            trial.retried, trial.ended = True, time.time()
            trial.error = Fault(FaultKind.UNAVAILABLE, "the run was interrupted during the judging", "judge")
            self.store(trial, case)
        else:
            self.folder.tally.count_spending(trial)

    def _slow_down(self, trial: Trial, error: TrialError, refusals: int) -> float | None:
        """After the agent's 429, gives the seconds to wait before a fresh start. None if waiting has not helped."""
        rate_limit = self._rate_limits[trial.side]
        self._throttle.refused(trial.started, error.retry_after or 0.0)
        if trial.transcript.replies() and self._throttle.space_turns(trial.started):
            rate_limit.answered()  # there is a slower pace left to try
            refusals = 0
        try:
            return rate_limit.refused(error, refusals)
        except StillRateLimited as gave_up:
            trial.error = gave_up.fault
            return None

    def _check_for_outage(self, trial: Trial) -> None:
        fault = trial.error
        if fault is None or fault.source != "agent":
            self._outages[trial.side].answered()
        if fault is None:
            for role in trial.spend.keys() - {"agent"}:
                self._outages[role].answered()
        elif fault.kind is FaultKind.MAX_RUN_COST:
            self.ending.run_out_of_money(fault.message)
        elif self._outages[party := trial.side if fault.source == "agent" else fault.source].is_down(fault):
            if party is Side.BASELINE:
                self.ending.baseline_down = fault
            elif not self.ending.stopped:
                self.ending.stopped, self.ending.outage = f"the {party} is down: {fault.message}", True

    def _check_hooks(self, trial: Trial) -> None:
        fault, side = trial.error, trial.side
        self._hook_faults[side] = self._hook_faults[side] + 1 if fault and fault.kind is FaultKind.HOOK else 0
        if fault is None or self._hook_faults[side] < IN_A_RUN.faults:
            return
        if side is Side.BASELINE:
            self.ending.baseline_down = fault
        elif not self.ending.stopped:
            self.ending.stopped = f"a hook failed in {IN_A_RUN.faults} trials running: {fault.message}"

    def store(self, trial: Trial, case: Case) -> None:
        """Masks the trial, adds it to the journal and tells the listeners."""
        redactor = self.setup.project.redactor
        for check in trial.checks:
            check.reason, check.actual = redactor.reason(check.reason), redactor.reason(check.actual)
        if trial.error:
            trial.error = replace(trial.error, message=redactor.reason(trial.error.message))
        trial = redactor.value(trial)
        self.folder.tally.add(self.folder.journal.append(trial), trial)
        for listener in self.listeners:
            listener.trial_ended(trial, case)


def _is_final(error: TrialError) -> bool:
    """Whether another try would only cost more. A simulator that is refused would have the agent play again in vain.

    A check may break on just those conversations that went wrong, so another try would hide them.
    """
    kind, source = error.fault.kind, error.fault.source
    refused = kind is FaultKind.REJECTED and source == "simulator"
    return refused or kind in _FINAL or isinstance(error, StillRateLimited | ReplayDiffers)


def _pause_after(error: TrialError, failures: int) -> float | None:
    """The seconds to wait before another try, or None if there have been enough."""
    if failures >= FRESH_STARTS:
        return None
    return _AFTER_OUTAGE.seconds(failures, error.retry_after or None) if error.fault.kind in _OUTAGES else 0.0
