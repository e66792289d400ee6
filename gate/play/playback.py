"""Answers a trial's model calls from one of main's recordings, for as long as they are the recorded ones."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from gate.core.codec import digest, map_texts
from gate.core.recording import Fingerprint, ModelCall, RecordedCall, ReplayDiffers, VaryingValue
from gate.core.transcript import Transcript
from gate.core.trial import Trial
from gate.transcripts.fingerprints import ANY_UUID, IGNORED, Split, Splitter, transcript_data, with_new_values

_SHORTEST_IGNORED = 6  # in a reply, a shorter text could be an ordinary word or number
_HEAD_START = 0.05  # seconds for an agent to take in one answer before the next, so that its threads do not race


@dataclass(slots=True)
class _Answer:
    call: RecordedCall
    asked: asyncio.Event = field(default_factory=asyncio.Event)
    given: asyncio.Event = field(default_factory=asyncio.Event)


class Playback:
    def __init__(self, recording: Trial, splitter: Splitter, env: Mapping[str, str]) -> None:
        self._env = env
        self.wrong_key = False  # `unmatched` was the recorded request, but for its key
        self.recording = recording
        self.unmatched: ModelCall | None = None  # the first request that the recording lacks
        self.new_uuids: dict[str, str] = {}  # those that differ from the recording's, by the hash of the recorded one
        self.new_times: dict[str, str] = {}  # likewise for times and dates, by the recorded text
        self._splitter = splitter
        self._answers = [_Answer(call) for call in sorted(recording.recording, key=lambda call: call.started)]
        self._uuids: dict[str, str] = {}  # like `new_uuids`, and with those that have not changed
        self._exact: dict[str, str] = {}  # what to put into a reply that repeats a varying value
        self._shaped: dict[str, str] = {}

    async def answer(self, call: ModelCall) -> RecordedCall:
        """A request that comes several times gets the recorded answers in their order. Raises ReplayDiffers."""
        if self.unmatched is None:
            split = self._splitter.split(call.compared)
            for answer in self._answers:
                is_open = answer.call.role == call.role and not answer.asked.is_set()
                if is_open and self._accept(split, answer.call.fingerprint):
                    if not self._has_the_key(call, answer.call):
                        self.wrong_key = True
                        break
                    response = map_texts(answer.call.response, self._with_new_values)
                    await self._wait_for_parallel_calls(answer)
                    return replace(answer.call, response=response)
            self.unmatched = call
        raise ReplayDiffers(call.role)

    def any_answer(self, call: ModelCall) -> RecordedCall:
        for recorded in self.recording.recording:
            if (recorded.method, recorded.path, recorded.status) == (call.method, call.path, 200):
                return recorded
        raise ReplayDiffers(call.role)

    def unasked(self) -> list[RecordedCall]:
        return [answer.call for answer in self._answers if not answer.asked.is_set()]

    def has_same_transcript(self, transcript: Transcript) -> bool:
        return self._accept(self._splitter.split(transcript_data(transcript)), self.recording.fingerprint)

    def _has_the_key(self, call: ModelCall, recorded: RecordedCall) -> bool:
        """If main took its key from a variable, the same key must be sent. Only the provider could tell of another."""
        keys = {value for name in recorded.key_variables if (value := self._env.get(name, "").strip())}
        return bool(keys.intersection(call.keys)) if keys else not recorded.key_variables or any(call.keys)

    def _accept(self, split: Split, recorded: Fingerprint | None) -> bool:
        """Whether the data is the recorded one. If so, its varying values are remembered."""
        changes = split.changes_from(recorded) if recorded else None
        if changes is None or not self._keeps_uuids_apart(changes):
            return False
        for old, new in changes:
            if old.kind == ANY_UUID:
                self._uuids[old.hash] = new
                if digest(new) != old.hash:
                    self.new_uuids[old.hash] = self._shaped[old.text] = new
            elif old.text == new:
                continue
            elif old.kind.startswith(("time", "date")):
                self.new_times[old.text] = self._shaped[old.text] = new
            elif old.kind != IGNORED or len(old.text) >= _SHORTEST_IGNORED:
                self._exact[old.text] = new
        return True

    def _keeps_uuids_apart(self, changes: Sequence[tuple[VaryingValue, str]]) -> bool:
        """One recorded UUID must stand for one new UUID throughout, or the agent has mixed two things up."""
        pairs = {*self._uuids.items(), *((old.hash, new) for old, new in changes if old.kind == ANY_UUID)}
        return len(pairs) == len({old for old, _ in pairs}) == len({new for _, new in pairs})

    def _with_new_values(self, text: str) -> str:
        return with_new_values(text, self._exact, self._shaped)

    async def _wait_for_parallel_calls(self, answer: _Answer) -> None:
        """Calls that overlapped end in their recorded order.

        An agent that now makes them one after another waits as long as the model took, and so is slower, as it is live.
        """
        own = answer.call
        answer.asked.set()
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(own.ended - own.started):
                    parallel = [
                        it for it in self._answers if it.call.started < own.ended and own.started < it.call.ended
                    ]
                    for other in parallel:
                        await (other.given if other.call.ended < own.ended else other.asked).wait()
                    if gaps := [own.ended - it.call.ended for it in parallel if it.call.ended < own.ended]:
                        await asyncio.sleep(min(*gaps, _HEAD_START))
        finally:
            answer.given.set()


def model_times(recording: Trial) -> list[float]:
    """For each turn, the milliseconds in which the agent waited for at least one model call."""
    exchanges = recording.transcript.exchanges
    calls = sorted((call.started, call.ended) for call in recording.recording if call.role == "agent")
    times = []
    for exchange, following in zip(exchanges, [*(it.started for it in exchanges[1:]), recording.ended], strict=True):
        seconds, reached = 0.0, exchange.started
        for started, ended in calls:
            if exchange.started <= started < following:
                seconds += max(0.0, ended - max(started, reached))
                reached = max(reached, ended)
        times.append(min(seconds * 1000, exchange.latency_ms))
    return times
