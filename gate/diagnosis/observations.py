"""What one trial shows of the agent, in a form that can be compared: what it asked its model, and its tool calls."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count, zip_longest
from typing import Any, NamedTuple

from gate.core.errors import FaultKind
from gate.core.json_data import dig
from gate.core.text import as_text
from gate.core.transcript import Generation, ToolCall
from gate.core.trial import Trial
from gate.diagnosis.steady_diff import Lines, lines_of
from gate.transcripts.blanking import Blanker
from gate.transcripts.model_calls import (
    agent_generations,
    generations_by_turn,
    new_results,
    requested_calls,
    system_prompt,
    texts_of,
    written_text,
)
from gate.transcripts.tool_calls import json_or_text

_USER_MESSAGE = "<user's message>"
_SHORTEST_QUOTE = 8  # a shorter message, such as "yes", is in many a prompt that does not quote it


class Moment(NamedTuple):
    """When something happened. Moments of two trials can be compared, although their times cannot."""

    stage: int
    calls: int  # the tool calls that the stage had made by then; parallel calls share the number
    order: float  # among things with the same number of calls


@dataclass(frozen=True, slots=True)
class Request:
    """What the agent told its model, apart from the conversation."""

    prompt: Lines
    framing: Lines  # what it wrote around the user's message
    tools: dict[str, Lines]
    settings: Lines  # with the model
    forgets: bool | None  # it leaves out the user's earlier messages; None if there were none, or it cannot be told
    turn: int = field(compare=False)
    moment: Moment = field(compare=False)
    # For each earlier part of the conversation, by its description: whether this request and its repeats all hold it.
    history: dict[str, bool] = field(compare=False, default_factory=dict)


@dataclass(slots=True)
class Call:
    name: str
    arguments: Lines
    turn: int
    moment: Moment
    result: Lines | None = None  # None if it was not shown, or a model wrote it
    answered: Moment | None = None


@dataclass(slots=True)
class Stage:
    """One turn. Once the users of two trials say different things their turns no longer match, so the rest is one."""

    requests: list[Request] = field(default_factory=list)  # without repeats
    calls: list[Call] = field(default_factory=list)
    shows_calls: bool = False
    crash: str | None = None  # the error, if the agent crashed in it
    unanswered: list[Call] = field(default_factory=list)  # the calls of that turn that had no result by then


class Observer:
    """Reads the first `turns` turns of any of these trials, with the same values blanked out in all."""

    def __init__(self, trials: Sequence[Trial], blank: Blanker, turns: int | None) -> None:
        self.turns, self._blank = turns, blank
        messages = [[exchange.user for exchange in trial.transcript.exchanges] for trial in trials]
        versions = [set(said) - {None} for said in zip_longest(*messages)]
        # The number of turns, from the first, in which all users said the same.
        self.matching_turns = next((turn for turn, said in enumerate(versions) if len(said) > 1), len(versions))
        texts = [_quotable(trial) for trial in trials]
        self._quotes = sorted(set.union(*texts) - set.intersection(*texts), key=lambda text: (-len(text), text))
        self._lines: dict[str, Lines] = {}  # every call repeats its prompt and its tools

    def lines(self, value: Any) -> Lines:
        """`proxy.ignore` is matched first, against the text as it was sent."""
        if (text := as_text(value)) not in self._lines:
            lines = lines_of(json_or_text(self._blank.without_ignored(text)))
            self._lines[text] = tuple(self._blank("\n".join(lines)).splitlines())
        return self._lines[text]

    def from_transcript(self, trial: Trial) -> list[Stage]:
        stages: list[Stage] = []
        for turn, exchange in enumerate(trial.transcript.exchanges[: self.turns]):
            number, stage = self._stage(stages, turn)
            stage.shows_calls |= bool(exchange.reply and exchange.reply.tool_calls is not None)
            for call in trial.transcript.tool_calls(turn):
                made, answered = Moment(number, len(stage.calls), 1), Moment(number, len(stage.calls) + 1, 0)
                arguments = self.lines(call.arguments or {})
                stage.calls.append(Call(call.name, arguments, turn, made, self._result(call), answered))
            _note_crash(trial, turn, stage, [call for call in stage.calls if call.result is None])
        return stages

    def from_traffic(self, trial: Trial) -> list[Stage]:
        stages: list[Stage] = []
        model_texts = {written_text(generation) for generation in agent_generations(trial)} - {""}
        is_stored, prompt, order = _provider_keeps_history(trial), "", count()
        waiting: list[tuple[str, Call]] = []
        earlier: dict[str, set[str]] = {}  # each part of the conversation so far, and the texts that stand for it
        for turn, generations in enumerate(generations_by_turn(trial)[: self.turns]):
            number, stage = self._stage(stages, turn)
            exchange = trial.transcript.exchanges[turn]
            stage.shows_calls |= exchange.reply is not None
            messages = [it.user for it in trial.transcript.exchanges[: turn + 1]]
            expected = messages[-1:] if is_stored else messages
            for generation in generations:
                answered, asked = (Moment(number, len(stage.calls), next(order)) for _ in range(2))
                for call_id, result in new_results(generation):
                    if place := [index for index, (known, _) in enumerate(waiting) if known == call_id]:
                        _, call = waiting.pop(place[0])
                        call.result, call.answered = None if result in model_texts else self.lines(result), answered
                        earlier[_result_name(call)].add(result)
                prompt = system_prompt(generation) or (prompt if is_stored else "")
                if (request := self._request(generation, prompt, expected, turn, asked)) not in stage.requests:
                    stage.requests.append(request)
                if not is_stored:
                    _note_history(stage.requests[stage.requests.index(request)], generation, earlier)
                made = Moment(number, len(stage.calls), math.inf)
                for wanted in requested_calls(generation):
                    stage.calls.append(call := Call(wanted.name, self.lines(wanted.arguments), turn, made))
                    waiting.append((wanted.id, call))
                    earlier.setdefault(_result_name(call), set())
            replies = {*map(written_text, generations), exchange.reply.text if exchange.reply else ""} - {""}
            earlier[f"the user's message in turn {turn + 1}"] = {exchange.user}
            earlier |= {f"the reply in turn {turn + 1}": replies} if replies else {}
            _note_crash(trial, turn, stage, [call for _, call in waiting])
        return stages

    def _stage(self, stages: list[Stage], turn: int) -> tuple[int, Stage]:
        number = min(turn, self.matching_turns)
        if number == len(stages):
            stages.append(Stage())
        return number, stages[number]

    def _result(self, call: ToolCall) -> Lines | None:
        if call.error:
            return self.lines({"error": call.error})
        return None if call.result is None else self.lines(call.result)

    def _request(self, generation: Generation, prompt: str, messages: list[str], turn: int, moment: Moment) -> Request:
        """`messages` are those of the user that the request would be expected to hold."""
        *earlier, message = messages
        sent = texts_of(generation.input, "user")
        framed = next((text for text in reversed(sent) if message and message in text), None)
        everything = "\n".join([prompt, *sent, *texts_of(generation.input, "assistant")])
        return Request(
            self._without_quotes(prompt),
            self._without_quotes(_USER_MESSAGE.join(framed.rsplit(message, 1)) if framed else _USER_MESSAGE),
            {tool["name"]: self.lines(tool) for tool in generation.tools},
            self.lines({"model": generation.model} | generation.settings),
            not any(text in everything for text in earlier) if framed and earlier else None,
            turn,
            moment,
        )

    def _without_quotes(self, text: str) -> Lines:
        for quote in self._quotes:
            text = text.replace(quote, "<message>")
        return self.lines(text)


def crash_of(trial: Trial) -> str | None:
    """The error's message, if the agent crashed."""
    fault = trial.error
    return fault.message if fault and fault.source == "agent" and fault.kind is FaultKind.CRASHED else None


def broke_off(trial: Trial, turn: int) -> bool:
    """Whether an error took the place of this turn's reply. The transcript may still hold the turn's tool calls."""
    exchanges = trial.transcript.exchanges
    reply = exchanges[turn].reply
    return reply is None or (trial.error is not None and turn == len(exchanges) - 1 and not reply.text)


def _note_crash(trial: Trial, turn: int, stage: Stage, unanswered: list[Call]) -> None:
    if broke_off(trial, turn) and (crash := crash_of(trial)):
        stage.crash, stage.unanswered = crash, [call for call in unanswered if call.turn == turn]


def _result_name(call: Call) -> str:
    return f"the result of {call.name} in turn {call.turn + 1}"


def _note_history(request: Request, generation: Generation, earlier: dict[str, set[str]]) -> None:
    """A part counts as sent in any role, since an agent may fold the history into its prompt."""
    sent = "\n".join(
        text for role in ("system", "user", "assistant", "tool") for text in texts_of(generation.input, role)
    )
    for part, texts in earlier.items():
        request.history[part] = request.history.get(part, True) and any(text in sent for text in texts)


def _quotable(trial: Trial) -> set[str]:
    """What the user and the model wrote, which a later prompt may quote. The model may also quote its prompt."""
    written = {written_text(it) for it in agent_generations(trial) if written_text(it) not in system_prompt(it)}
    return {text for text in written | {it.user for it in trial.transcript.exchanges} if len(text) >= _SHORTEST_QUOTE}


def _provider_keeps_history(trial: Trial) -> bool:
    """Then a request holds only the new messages, and may lack a system prompt that an earlier one sent."""
    return any(dig(call.request, key) for call in trial.recording for key in ("previous_response_id", "conversation"))
