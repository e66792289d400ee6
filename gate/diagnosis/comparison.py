"""Lists what differs between main's trials and the draft's in one stage of a conversation.

The first trial of each side is the one that is compared. The others show what varies on that side anyway.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

from gate.core.run import Difference, DifferenceKind
from gate.core.text import count, one_line
from gate.diagnosis.clues import SearchableText
from gate.diagnosis.observations import Call, Moment, Request, Stage
from gate.diagnosis.steady_diff import Lines, listed, similarity, steady_diff


class Found(NamedTuple):
    moment: Moment
    difference: Difference


def difference(kind: DifferenceKind, turn: int | None, summary: str, diff: Sequence[str] = ()) -> Difference:
    return Difference(kind, turn, "\n".join([one_line(summary, 300), *diff]))


def request_differences(main: Sequence[Stage], draft: Sequence[Stage]) -> Iterator[Found]:
    """Compares each of the draft's model calls with the one of main that has the same job."""
    for old, new in _pairs(main[0].requests, draft[0].requests):
        if old != new or old.history != new.history:
            olds, news = _in_each_trial(old, main), _in_each_trial(new, draft)
            changes: dict[DifferenceKind, tuple[str, list[str]]] = {}
            for kind, summary, diff in _request_changes(olds, news):
                changes.setdefault(kind, (summary, diff))
            if changes:  # they reached the model together, so any of them may be the cause
                summary = ". ".join(summary for summary, _ in changes.values())
                diff = [line for _, lines in changes.values() for line in lines]
                yield Found(new.moment, difference(next(iter(changes)), new.turn, summary, diff))


def _pairs(requests: Sequence[Request], others: Sequence[Request]) -> Iterator[tuple[Request, Request]]:
    """The most alike are paired first. So a guardrail's call, a sub-agent's or a retry is not taken for another."""
    shared = {request.prompt for request in requests} & {other.prompt for other in others}
    likeness = {
        (i, j): _likeness(one, other)
        for i, one in enumerate(requests)
        for j, other in enumerate(others)
        if one.prompt == other.prompt or shared.isdisjoint((one.prompt, other.prompt))
    }
    while likeness:
        i, j = max(likeness, key=likeness.__getitem__)
        yield requests[i], others[j]
        likeness = {pair: value for pair, value in likeness.items() if pair[0] != i and pair[1] != j}


def _likeness(one: Request, other: Request) -> tuple[float, bool]:
    words = similarity(one.prompt + one.framing, other.prompt + other.framing)
    tools = similarity(tuple(one.tools), tuple(other.tools))
    return words + tools + similarity(one.settings, other.settings) / 10, one == other


def _in_each_trial(request: Request, side: Sequence[Stage]) -> list[Request]:
    others = (other for stage in side[1:] for own, other in _pairs(side[0].requests, stage.requests) if own is request)
    return [request, *others]


def _request_changes(main: list[Request], draft: list[Request]) -> Iterator[tuple[DifferenceKind, str, list[str]]]:
    def diff_of(part: Callable[[Request], Lines]) -> list[str]:
        return steady_diff([part(request) for request in main], [part(request) for request in draft])

    if diff := diff_of(lambda request: request.prompt):
        yield DifferenceKind.PROMPT, "The system prompt changed", diff
    if diff := diff_of(lambda request: request.framing):
        yield DifferenceKind.PROMPT, "The text around the user's message changed", diff
    if all(request.forgets is False for request in main) and all(request.forgets for request in draft):
        yield DifferenceKind.PROMPT, "The model is no longer sent the user's earlier messages", []
    if diff := _history_diff(main, draft):
        yield DifferenceKind.PROMPT, "The history that is sent to the model changed", diff
    changes, diffs = [], []
    for name in dict.fromkeys([*main[0].tools, *draft[0].tools]):
        on_main, on_draft = ({name in request.tools for request in side} for side in (main, draft))
        if on_main.isdisjoint(on_draft):
            changes.append(f"`{name}` was {'removed' if True in on_main else 'added'}")
        elif on_main == on_draft == {True} and (
            diff := steady_diff([it.tools[name] for it in main], [it.tools[name] for it in draft])
        ):
            changes.append(f"the definition of `{name}` changed")
            diffs.append([f"{line[:2]}{name}.{line[2:]}" for line in diff])
    if changes:
        yield (
            DifferenceKind.TOOLS,
            f"The tools changed: {', '.join(changes)}",
            [it for diff in diffs[:3] for it in diff],
        )
    if diff := diff_of(lambda request: request.settings):
        is_model = any(line[2:].startswith("model: ") for line in diff)
        yield DifferenceKind.MODEL_SETTINGS, "The model changed" if is_model else "The model's settings changed", diff


def _history_diff(main: list[Request], draft: list[Request]) -> list[str]:
    """The parts of the conversation that both sides had, and that one always sends and the other never does."""

    def only_in(own: list[Request], other: list[Request]) -> list[str]:
        parts = (part for part in own[0].history if all(it.history.get(part) for it in own))
        return [part for part in parts if all(it.history.get(part) is False for it in other)]

    return [*listed("-", only_in(main, draft)), *listed("+", only_in(draft, main))]


def unpaired_requests(main: Sequence[Stage], draft: Sequence[Stage]) -> Iterator[Found]:
    """The model calls that only one side makes, such as that of a new guardrail."""
    sides = (
        (draft, main, "+", "The draft makes a model call that main does not"),
        (main, draft, "-", "The draft leaves out a model call that main makes"),
    )
    for own, other, sign, summary in sides:
        if not all(stage.shows_calls and not stage.crash for stage in other):
            continue
        for request in own[0].requests:
            is_paired = any(it is request for stage in other for it, _ in _pairs(own[0].requests, stage.requests))
            is_a_repeat = sum(it.prompt == request.prompt for it in own[0].requests) > 1
            if not (is_paired or is_a_repeat) and len(_in_each_trial(request, own)) == len(own):
                diff = [sign + line[1:] for line in steady_diff([request.prompt], [()])]
                yield Found(request.moment, difference(DifferenceKind.PROMPT, request.turn, summary, diff))


def result_differences(
    main: Sequence[Stage], draft: Sequence[Stage], losing: Sequence[str] | None = None
) -> Iterator[Found]:
    """The tools that gave another result for the same arguments. With `losing`, only if it lacks one of those texts."""
    by_trial = [[_numbered(stage.calls) for stage in side] for side in (main, draft)]
    for key, call in by_trial[1][0].items():
        olds, news = (
            [result for calls in side if key in calls and (result := calls[key].result) is not None]
            for side in by_trial
        )
        if losing is not None and not any(_is_lost(text, olds, news) for text in losing):
            continue
        if olds and call.answered and call.result is not None and (diff := steady_diff(olds, news)):
            given = f"for the same arguments ({one_line(', '.join(call.arguments), 150) or 'none'})"
            summary = f"`{call.name}` returned something else {given}"
            yield Found(call.answered, difference(DifferenceKind.TOOL_RESULT, call.turn, summary, diff))


def _is_lost(text: str, olds: Sequence[Lines], news: Sequence[Lines]) -> bool:
    return all(SearchableText(old).contains(text) for old in olds) and all(
        SearchableText(it).lacks(text) for it in news
    )


def crashed_calls(main: Sequence[Stage], draft: Sequence[Stage]) -> Iterator[Found]:
    """The calls that gave main a result, and that had none when the draft crashed, as when a tool raises."""
    stage, olds = draft[0], _numbered(main[0].calls)
    lost = [
        (call, result)
        for key, call in _numbered(stage.calls).items()
        if call in stage.unanswered and key in olds and (result := olds[key].result) is not None
    ]
    if lost and stage.crash:
        calls = [call for call, _ in lost]
        summary = f"The draft called {_names(calls)} and crashed, where main got a result for the same arguments"
        diff = [*listed("-", [line for _, result in lost for line in result]), *listed("+", [stage.crash])]
        moment = Moment(calls[0].moment.stage, len(stage.calls), 0)
        yield Found(moment, difference(DifferenceKind.TOOL_RESULT, calls[0].turn, summary, diff))


def _numbered(calls: Sequence[Call]) -> dict[tuple[str, Lines, int], Call]:
    """By name, arguments, and how often the same call was made before."""
    found: dict[tuple[str, Lines, int], Call] = {}
    for call in calls:
        found[call.name, call.arguments, sum(key[:2] == (call.name, call.arguments) for key in found)] = call
    return found


def call_differences(main: Sequence[Stage], draft: Sequence[Stage], *, with_arguments: bool) -> Iterator[Found]:
    """The tools that only one side called, that they called in another order, more often, or with other arguments."""
    if not (main[0].shows_calls and draft[0].shows_calls):
        return
    main, draft = ([stage for stage in side if stage.shows_calls] for side in (main, draft))
    olds, news = ([{call.name: call for call in reversed(stage.calls)} for stage in side] for side in (main, draft))

    def only_in(own: list[dict[str, Call]], other: list[dict[str, Call]]) -> list[Call]:
        names = set(own[0]).intersection(*own).difference(*other)
        return [call for name, call in reversed(own[0].items()) if name in names]

    def found(call: Call, summary: str, diff: Sequence[str] = ()) -> Found:
        return Found(call.moment, difference(DifferenceKind.TOOL_CALL, call.turn, summary, diff))

    missing, extra = only_in(olds, news), only_in(news, olds)
    if draft[0].crash:  # it had no chance to make the later calls
        missing = [call for call in missing if call.moment.calls < len(draft[0].calls)]
    if missing or extra:
        first = min(extra + missing, key=lambda call: call.moment)
        if missing and extra:
            yield found(first, f"The draft called {_names(extra)} where main called {_names(missing)}")
        elif extra:
            yield found(first, f"The draft called {_names(extra)}, and main did not")
        else:
            yield found(first, f"The draft did not call {_names(missing)}, and main did")
    everywhere = [name for name in news[0] if all(name in calls for calls in (*olds, *news))]
    for one, other in permutations(everywhere, 2):
        if all(it[one].moment < it[other].moment for it in news) and all(
            it[other].moment < it[one].moment for it in olds
        ):
            yield found(news[0][one], f"The draft called `{one}` before `{other}`, and main after it")
    for name in everywhere:
        was, now = ([_repeats(stage, name) for stage in side] for side in (main, draft))
        if min(now) > max(was) or (max(now) < min(was) and not draft[0].crash):
            times = [count(sum(call.name == name for call in side[0].calls), "time") for side in (draft, main)]
            last = [call for call in draft[0].calls if call.name == name][-1]
            if times[0] != times[1]:
                yield found(last, f"The draft called `{name}` {times[0]}, and main {times[1]}")
    for name in everywhere if with_arguments else ():
        known = {call.arguments for call in main[0].calls if call.name == name}
        calls = [call for call in draft[0].calls if call.name == name]
        if draft[0].crash and all(call.arguments in known for call in calls):
            continue
        if diff := steady_diff(*([_all_arguments(stage, name) for stage in side] for side in (main, draft))):
            first = next((call for call in calls if call.arguments not in known), calls[-1])
            yield found(first, f"The draft called `{name}` with other arguments", diff)


def _repeats(stage: Stage, name: str) -> int:
    """How many calls of the tool have the same arguments as an earlier one."""
    arguments = [call.arguments for call in stage.calls if call.name == name]
    return len(arguments) - len(set(arguments))


def _all_arguments(stage: Stage, name: str) -> Lines:
    """The order of parallel calls does not count, and neither does a repeat."""
    return tuple(line for it in sorted({call.arguments for call in stage.calls if call.name == name}) for line in it)


def _names(calls: Sequence[Call]) -> str:
    in_order = sorted(calls, key=lambda call: (call.moment, call.name))
    return ", ".join(dict.fromkeys(f"`{call.name}`" for call in in_order))
