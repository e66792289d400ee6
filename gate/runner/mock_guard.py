"""Keeps an agent that ignores its mocks from running a real tool again and again."""

import asyncio
import contextlib
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field

from gate.config.settings import Settings
from gate.core.case import Case
from gate.core.errors import FaultKind, TrialError
from gate.core.trial import Purpose, Side, Trial

_EVERY_TOOL = "*"  # stands for `mock_all`
_TRIALS_ALONE = 3  # on each side, for a mock that the agent is not seen to use
_SECONDS_ALONE = 10.0


@dataclass
class MockGuard:
    settings: Settings
    real_tools: Mapping[str, Side]  # the mocked tools that have run for real in this run, and where
    _bypassed: set[tuple[str, Side]] = field(default_factory=set)  # cases in which real tools may have run
    _locks: defaultdict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))
    _played: Counter[tuple[str, Side]] = field(default_factory=Counter)
    _alone_until: dict[str, float] = field(default_factory=dict)

    def objection(self, case: Case, side: Side) -> TrialError | None:
        """The reason why no more of this case may be said to the agent, if there is one."""
        mocked = self._mocked_tools(case) if self.real_tools else set()
        for tool, where in self.real_tools.items():
            if mocked & {tool, _EVERY_TOOL}:
                cause = f"not played: it relies on a mock of {tool}, and the {where} has run the real one"
                return TrialError(FaultKind.NO_MOCK, cause)
        if (case.id, side) in self._bypassed:
            return TrialError(FaultKind.NOT_SHOWN, "not played again: its tools may have been real the last time")
        return None

    def note_bypass(self, case: Case, side: Side) -> None:
        """The agent went around the case's mocks, or nothing showed that it did not."""
        self._bypassed.add((case.id, side))

    @contextlib.asynccontextmanager
    async def alone_until_proven(self, case: Case, trial: Trial) -> AsyncIterator[None]:
        """Plays the first trials with each mock one at a time. Side by side, each of them could run the real tool."""
        tools = sorted(self._mocked_tools(case))
        async with contextlib.AsyncExitStack() as held:
            for tool in tools:
                if self._is_unproven(tool, trial.side):
                    await self._wait_for_turn(tool, trial.side, held)
            yield
            used = {call.name for call in trial.transcript.tool_calls() if call.mocked}
            for tool in tools:
                proven = tool in used or (tool == _EVERY_TOOL and bool(used))
                was_cut_short = trial.purpose is Purpose.REPLAY and trial.error is not None
                self._played[tool, trial.side] += _TRIALS_ALONE if proven else 0 if was_cut_short else 1

    def restart_clocks(self) -> None:
        """The time that replays took must not count against the live trials that are to be played alone."""
        self._alone_until.clear()

    async def _wait_for_turn(self, tool: str, side: Side, held: contextlib.AsyncExitStack) -> None:
        lock, now = self._locks[tool], time.monotonic()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._alone_until.setdefault(tool, now + _SECONDS_ALONE) - now):
                await lock.acquire()
            if self._is_unproven(tool, side):
                held.callback(lock.release)
            else:
                lock.release()

    def _is_unproven(self, tool: str, side: Side) -> bool:
        return self._played[tool, side] < _TRIALS_ALONE

    def _mocked_tools(self, case: Case) -> set[str]:
        everything = [_EVERY_TOOL] if case.mock_all or self.settings.mock_all else []
        own, shared = (mock.tool for mock in case.mocks), (rule.tool for rule in self.settings.mocks)
        return {*own, *shared, *case.setup.get("stubs", ()), *everything}
