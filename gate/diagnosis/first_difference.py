"""Finds the first thing that differed between a case's passing trials on main and its failing ones on the draft."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from gate.checks.table import CHECKS, check_class
from gate.core.check import Demand
from gate.core.run import CaseResult, Change, Difference, DifferenceKind
from gate.core.text import as_text
from gate.core.transcript import Exchange
from gate.core.trial import CheckResult, Outcome, ReadTrial, Side, Trial
from gate.diagnosis.comparison import (
    Found,
    call_differences,
    crashed_calls,
    difference,
    request_differences,
    result_differences,
    unpaired_requests,
)
from gate.diagnosis.observations import Observer, Stage, broke_off, crash_of
from gate.diagnosis.steady_diff import lines_of, listed, steady_diff
from gate.diagnosis.turns import parts
from gate.transcripts.blanking import Blanker
from gate.transcripts.model_calls import agent_generations

_MOST_TRIALS = 6  # of each side

_Compare = Callable[[Sequence[Stage], Sequence[Stage]], Iterable[Found]]


def first_difference(case: CaseResult, read: ReadTrial, ignore: Sequence[str], started: float) -> Difference | None:
    """None unless the case did worse on the draft, both sides' trials are stored, and something in them differs.

    `ignore` holds the patterns of `proxy.ignore`, and `started` is when the run began.
    """
    old, new = case.example(Side.BASELINE), case.example(Side.DRAFT)
    if old is None or new is None or case.same_as_main:
        return None
    has_broken = old.outcome is Outcome.PASSED and new.outcome is Outcome.FAILED
    if not (has_broken or case.change in (Change.REGRESSED, Change.UNCONFIRMED)):
        return None
    main, draft = (_trials(case, side, read) for side in (Side.BASELINE, Side.DRAFT))
    failed = [it for it in draft[0].checks if it.outcome is Outcome.FAILED and it.key not in case.old_failures]
    turns = min((check.turn + 1 for check in failed if check.turn is not None), default=None)
    observer = Observer([*main, *draft], Blanker.of([*main, *draft], ignore, started), turns)
    found = next(filter(None, _Sides(main, draft, observer, failed).differences()), None)
    last_turn = len(draft[0].transcript.exchanges) - 1
    return replace(found, turn=last_turn) if found and found.turn and found.turn > last_turn else found


def _trials(case: CaseResult, side: Side, read: ReadTrial) -> list[Trial]:
    """The side's example first. Trials in error come last, as they show the least."""
    example = case.example(side)
    refs = sorted(case.trials(side), key=lambda ref: (ref is not example, ref.outcome is Outcome.ERROR))
    return [read(ref.offset) for ref in refs[:_MOST_TRIALS] if ref.offset is not None]


@dataclass(frozen=True, slots=True)
class _Sides:
    main: list[Trial]
    draft: list[Trial]
    observer: Observer
    failed: list[CheckResult]

    def differences(self) -> Iterator[Difference | None]:
        """From the strongest evidence to the weakest. A reply comes last, since a model rewords it all the time."""
        has_traffic = agent_generations(self.main[0]) and agent_generations(self.draft[0])
        # A transcript can hold calls that no model asked for.
        readers = [self.observer.from_traffic] * bool(has_traffic) + [self.observer.from_transcript]
        views, missing_texts = [], self._missing_texts()
        for reader in readers:
            views.append(view := _View(self.main, self.draft, reader))
            # A result that lost the very text which the reply lacks explains more than an earlier edit of the prompt.
            yield _earliest(view.compare(partial(result_differences, losing=missing_texts)))
            yield _with_result(_earliest(self._steady_differences(view)), view)
        if any(_is_about_calls(check) for check in self.failed):  # then even calls that vary are the difference
            for most in (None, 1):
                yield _earliest(
                    views[-1].compare(partial(call_differences, with_arguments=True), alike=True, most=most)
                )
        yield _earliest(views[0].compare(unpaired_requests))
        yield self._crash()
        yield self._reply_difference()

    def _missing_texts(self) -> list[str]:
        wanted = [it for it in self.failed if it.kind in CHECKS and check_class(it.kind).demand is Demand.SAY]
        return [text for check in wanted if check.details for text in check.details.texts]

    def _steady_differences(self, view: "_View") -> Iterator[Found]:
        yield from view.compare(request_differences)
        yield from view.compare(result_differences)
        yield from view.compare(crashed_calls)
        yield from view.compare(partial(call_differences, with_arguments=False), alike=True)
        # Other words from the user lead to other arguments, whatever the agent.
        with_arguments = view.compare(partial(call_differences, with_arguments=True), alike=True)
        yield from (found for found in with_arguments if found.moment.stage < self.observer.matching_turns)

    def _crash(self) -> Difference | None:
        turns, crash = len(self.draft[0].transcript.exchanges), crash_of(self.draft[0])
        if crash is None or self.main[0].error or turns > (self.observer.turns or turns):
            return None
        summary = f"The draft crashed{'' if turns else ' before the first message'}, and main did not"
        return difference(DifferenceKind.REPLY, turns - 1 if turns else None, summary, listed("+", [crash]))

    def _reply_difference(self) -> Difference | None:
        """Prefers the turn that failed, then one where only one side says a text that a failed check is about."""
        main, draft = (side[0].transcript.exchanges[: self.observer.turns] for side in (self.main, self.draft))
        texts = [text.casefold() for check in self.failed if check.details for text in check.details.texts]
        found = []
        for turn, (old, new) in enumerate(zip(main, draft, strict=False)):
            if change := self._reply_change(turn, old, new):
                said, says = (it.reply.text.casefold() if it.reply else "" for it in (old, new))
                is_checked = turn + 1 == self.observer.turns or broke_off(self.draft[0], turn)
                found.append((not is_checked, all((text in said) == (text in says) for text in texts), turn, change))
        if found:
            return min(found, key=lambda it: it[:3])[-1]
        if len(main) == len(draft) or not (main and draft):
            return None
        summary = f"The conversation took {len(draft)} turns on the draft and {len(main)} on main"
        return difference(DifferenceKind.REPLY, None, summary)

    def _reply_change(self, turn: int, old: Exchange, new: Exchange) -> Difference | None:
        if broke_off(self.draft[0], turn):
            return (
                difference(DifferenceKind.REPLY, turn, "The draft gave no reply, and main did") if old.reply else None
            )
        for summary, was, now in zip(_REPLY_PARTS, _reply_parts(old), _reply_parts(new), strict=True):
            if None not in (was, now) and self.observer.lines(was) != self.observer.lines(now):
                diff = steady_diff([tuple(lines_of(was))], [tuple(lines_of(now))])
                return difference(DifferenceKind.REPLY, turn, summary, diff)
        return None


_REPLY_PARTS = ("The intent differs", "The events differ", "The reply differs")


def _reply_parts(exchange: Exchange) -> tuple[str | None, ...]:
    _, intent, _, events, _ = parts(exchange)
    lines = (" ".join(as_text(value) for value in event if value is not None) for event in events or ())
    return intent, None if events is None else "\n".join(lines), exchange.reply.text if exchange.reply else None


class _View:
    """Both sides' trials, as their traffic or their transcripts show them."""

    def __init__(self, main: list[Trial], draft: list[Trial], read: Callable[[Trial], list[Stage]]) -> None:
        self._sides = [[(trial.outcome is side[0].outcome, read(trial)) for trial in side] for side in (main, draft)]

    def compare(self, compare: _Compare, *, alike: bool = False, most: int | None = None) -> Iterator[Found]:
        """With `alike`, only the trials that ended as the side's example did count, and `most` of those."""
        main, draft = ([stages for is_alike, stages in side if is_alike or not alike][:most] for side in self._sides)
        for number in range(min(len(main[0]), len(draft[0]))):
            yield from compare(*([stages[number] for stages in side if stages[number:]] for side in (main, draft)))


def _earliest(found: Iterable[Found]) -> Difference | None:
    first = min(found, key=lambda it: it.moment, default=None)
    return first.difference if first else None


def _with_result(first: Difference | None, view: _View) -> Difference | None:
    """A change to what the model is given cannot alter a tool's result for the same arguments, so both are shown."""
    if not (first and first.kind.is_cause) or first.kind is DifferenceKind.TOOL_RESULT:
        return first
    if not (result := _earliest(view.compare(result_differences))):
        return first
    diff = [*first.diff.splitlines(), *result.diff.splitlines()]
    return difference(first.kind, first.turn, f"{first.summary}. Also, {result.summary}", diff)


def _is_about_calls(check: CheckResult) -> bool:
    if check.details and (check.details.wrong_arguments or check.details.early_call):
        return True
    return check.kind in CHECKS and check_class(check.kind).demand in (Demand.CALL, Demand.NOT_CALL)
