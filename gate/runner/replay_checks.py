"""Decides from replays whether a side does what main's recordings show. `gate history update` uses this too."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gate.core.case import Case
from gate.core.text import one_line
from gate.core.trial import Side, Trial
from gate.play.playback import model_times
from gate.runner.trials import Replay, TrialRunner
from gate.verdict.rises import NEGLIGIBLE_MS

_SLOWER_BY_SHARE, _SLOWER_BY_MS = 0.5, 250
_TIMED_ROUNDS = 3
_FURTHER_TRIES = 3
_STOPPED_REPLAYS = "gate ends a replay that differs by refusing its model call, so the 400s below may be its doing"
_NOT_REPLAYED = "main cannot replay its own recording"


async def replay_history_on_main(runner: TrialRunner, case: Case) -> bool:
    """Tells the history which of its recordings main still follows. True if there are some and it follows all."""
    history = runner.setup.history
    recordings = history.recordings(case.id)
    matched = [it for it in recordings if not (await _confirmed_replay(runner, it, case, Side.BASELINE)).difference]
    if recordings and not runner.ending.baseline_down:
        history.note_replayed(case.id, matched)
    return bool(recordings) and len(matched) == len(recordings)


@dataclass(frozen=True, slots=True)
class FirstMismatch:
    """The recording that the draft did not follow, and how it differed."""

    recording: Trial | None  # None if the draft only took longer
    difference: str


async def replay_on_draft(
    runner: TrialRunner, recordings: Sequence[Trial], case: Case, fewest: int
) -> tuple[list[Trial], FirstMismatch | None]:
    """The draft's replay of each recording, or none if one differs.

    Recordings are used again until there have been `fewest` replays, in case the draft's own code fails now and then.
    """
    replays = []
    for number, recording in zip(range(max(fewest, len(recordings))), itertools.cycle(recordings), strict=False):
        replay = await _confirmed_replay(runner, recording, case, Side.DRAFT)
        if replay.difference:
            return [], FirstMismatch(recording, replay.difference)
        if number < len(recordings):
            if await _is_much_slower(runner, recording, case, replay):
                return [], FirstMismatch(None, "the draft's own code is much slower than main's")
            replays.append(replay.trial)
    return replays, None


async def only_draft_is_unsteady(runner: TrialRunner, recording: Trial, case: Case) -> bool:
    """For a recording that the draft has left: whether it follows it at other times, while main always does."""

    async def differs(side: Side) -> bool:
        return bool((await _confirmed_replay(runner, recording, case, side)).difference)

    for _ in range(_FURTHER_TRIES):
        if not await differs(Side.DRAFT):
            return not any([await differs(Side.BASELINE) for _ in range(_FURTHER_TRIES)])
    return False


async def warn_if_main_cannot_replay(runner: TrialRunner, trial: Trial, case: Case) -> None:
    """`trial` is a live trial of main from this run, as the journal has it. A run gets one such warning at most."""

    def has_warned() -> bool:
        return any(warning.startswith(_NOT_REPLAYED) for warning in runner.ending.warnings)

    if has_warned() or runner.ending.baseline_down or not (trial.fingerprint or trial.not_replayable):
        return
    cause = f"{trial.not_replayable} (docs/reference/baseline.md)"
    if trial.fingerprint:
        if not (difference := (await _confirmed_replay(runner, trial, case, Side.BASELINE)).difference):
            return
        remedy = "make that steady, or mock the tool behind it"
        if runner.setup.draft.model_proxy:
            remedy = "make that steady, mock the tool behind it, or add a pattern for it to `proxy.ignore` on main"
        cause = f"{difference}; {remedy}"
    if not has_warned():
        name = one_line(case.name, 80)
        runner.ending.warnings.append(f'{_NOT_REPLAYED} of "{name}", so such cases are played live: {cause}')


async def _confirmed_replay(runner: TrialRunner, recording: Trial, case: Case, side: Side) -> Replay:
    """A replay, with a check that each value in which it differs from the recording does vary by nature.

    A UUID does if this side makes yet another in a second replay, and main does not keep to the recorded one either.
    """
    replay = await runner.replay(recording, case, side)
    if replay.difference:
        runner.setup.project.logs[side].note(_STOPPED_REPLAYS)
        return replay
    if side is Side.DRAFT and replay.new_times and (written := replay.new_times.keys() & runner.removed_times):
        return replace(replay, difference=f"the change replaces {min(written)}")
    if not replay.new_uuids:
        return replay
    for other_side in dict.fromkeys([side, Side.BASELINE]):
        other = await runner.replay(recording, case, other_side)
        if other.difference:
            return replace(replay, difference=other.difference)
        if any(other.new_uuids.get(old, new) == new for old, new in replay.new_uuids.items()):
            return replace(replay, difference="a UUID changes that is not made anew for each conversation")
    return replay


async def _is_much_slower(runner: TrialRunner, recording: Trial, case: Case, replay: Replay) -> bool:
    """Whether the draft's own code takes far longer than main's. One slow replay may be a busy machine's doing."""
    exchanges, limit = recording.transcript.exchanges, runner.setup.policy.max_latency_increase
    whole_ms = sum(exchange.latency_ms for exchange in exchanges)

    def far_exceeds(milliseconds: float, usual: float) -> bool:
        allowed = max(_SLOWER_BY_SHARE * usual, _SLOWER_BY_MS)
        if limit is not None:
            allowed = min(allowed, max(limit * whole_ms, NEGLIGIBLE_MS * len(exchanges)))
        return milliseconds - usual > allowed

    if not far_exceeds(replay.own_ms, whole_ms - sum(model_times(recording))):
        return False
    for _ in range(_TIMED_ROUNDS):
        main, draft = [await runner.replay(recording, case, side) for side in (Side.BASELINE, Side.DRAFT)]
        if main.difference or draft.difference:
            return True
        if not far_exceeds(draft.own_ms, main.own_ms):
            return False
    return True
