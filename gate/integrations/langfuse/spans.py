"""A trial as a tree of spans.

trial
├─ conversation      the experiment item's root: its duration and its cost are what Langfuse compares
│  └─ turn N         tool calls, the agent's generations, and the agent's own spans
├─ simulator
└─ scoring
   └─ judge
"""

import json
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from gate.core.case import Case
from gate.core.codec import digest
from gate.core.spend import Usage
from gate.core.text import as_text, clip
from gate.core.transcript import Exchange, Generation, ToolCall
from gate.core.trial import Outcome, Purpose, Trial
from gate.integrations.langfuse.labels import ENVIRONMENT, Labels, conversation_span, in_experiment, scoring_span
from gate.transcripts.model_calls import requested_calls
from gate.transcripts.tool_calls import read_tool_call

Attributes = dict[str, str | int | list[str]]

MOST_TOOL_CALLS = 500  # in one trace, which has to fit into one request
_LEVELS = {Outcome.ERROR: "ERROR", Outcome.FAILED: "WARNING"}


@dataclass(slots=True, kw_only=True)
class Span:
    id: str
    parent: str = ""
    name: str
    type: str
    started: float
    ended: float
    input: Any = None
    output: Any = None
    level: str | None = None
    message: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    attributes: Attributes = field(default_factory=dict)
    overhead: bool = False  # what it spent is the cost of testing, and not the agent's


@dataclass(slots=True)
class Trace:
    id: str
    spans: list[Span]
    shared: Attributes  # goes on every span
    experiment: Attributes  # goes on every span that is not overhead, as Langfuse sums the cost of those that have it


def trace_of(trial: Trial, case: Case, labels: Labels, item: dict[str, Any]) -> Trace:
    exchanges = trial.transcript.exchanges
    conversation_ended = _end(exchanges[-1]) if exchanges else trial.ended
    replies = trial.transcript.replies()
    root = Span(
        id=trial.span_id,
        name=case.name,
        type="span",
        started=trial.started,
        ended=max(trial.ended, conversation_ended),
        input=[{"role": "user", "content": exchange.user} for exchange in exchanges] or None,
        output=replies[-1].text if replies else None,
        level=_LEVELS.get(trial.outcome),
        message=trial.why(),
        metadata={"conversation_id": trial.conversation_id, "retried": trial.retried or None},
    )
    if labels.run.context.url:
        root.metadata["job"] = labels.run.context.url
    failure = trial.error.message if trial.error and not (exchanges and exchanges[-1].reply) else None
    conversation = Span(
        id=conversation_span(trial.trace_id),
        parent=root.id,
        name="conversation",
        type="agent",
        started=exchanges[0].started if exchanges else trial.started,
        ended=conversation_ended,
        input=root.input,
        output=root.output,
        level="ERROR" if failure else None,
        message=failure,
        # As metadata and not as usage: an agent that traces itself would otherwise be counted twice.
        metadata={"agent_usage": asdict(trial.spend["agent"]) if "agent" in trial.spend else None},
    )
    if root.level:  # the trace's main panel shows the output, but not the status message
        root.output = {str(trial.outcome): labels.mask.reason(trial.why()), "reply": root.output}
    scoring = _scoring(trial, root, conversation_ended)
    spans = [root, conversation, *_turns(trial, conversation.id), *([scoring] if scoring else [])]
    starts = [exchange.started for exchange in exchanges]
    for number, generation in enumerate(trial.generations):
        if generation.role == "agent":
            turn = bisect_right(starts, generation.started) - 1
            if trial.traced_by == "agent" and not _is_hidden(generation, trial.transcript.tool_calls(max(turn, 0))):
                continue
            parent = exchanges[turn].span_id if turn >= 0 else conversation.id
        else:
            parent = scoring.id if scoring and generation.role == "judge" else root.id
        span_id = digest([trial.trace_id, "generation", number])
        spans.append(_generation(generation, span_id, parent, replayed=trial.purpose is Purpose.REPLAY))
        if generation.role == "agent" and (prompt := labels.run.prompts.get(trial.side)):
            spans[-1].attributes["langfuse.observation.prompt.name"] = prompt.name
            spans[-1].attributes["langfuse.observation.prompt.version"] = prompt.version

    shared: Attributes = {
        "langfuse.trace.name": labels.short(case.name),
        "langfuse.trace.tags": labels.tags(trial, case),
        "session.id": labels.session(trial),
        "langfuse.environment": ENVIRONMENT,
        "langfuse.version": labels.commit(trial.side) or "",
        "langfuse.release": labels.short(labels.release or ""),
        **{f"langfuse.trace.metadata.{key}": value for key, value in labels.of_trial(trial, case).items()},
    }
    experiment: Attributes = {}
    if in_experiment(trial):
        experiment = {f"langfuse.experiment.{key}": value for key, value in labels.experiment(trial).items()}
        experiment["langfuse.experiment.metadata"] = as_text(labels.of_side(trial.side))
        if dataset := labels.run.dataset_of(trial.case_id):
            experiment["langfuse.experiment.item.version"] = dataset.at
        root.attributes = conversation.attributes = {
            "langfuse.experiment.description": f"The {trial.side} of a gate run",
            **{f"langfuse.experiment.item.{key}": clip(as_text(value), 20_000) for key, value in item.items()},
        }
    return Trace(trial.trace_id, spans, {key: value for key, value in shared.items() if value}, experiment)


def attributes_of(span: Span, labels: Labels, width: int) -> Attributes:
    """The span's attributes. They are masked again as text, which also catches numbers in a tool's arguments."""
    mask = labels.mask.reason if span.overhead or span.type == "evaluator" else labels.mask
    parts = {"input": span.input, "output": span.output}
    own = {name: clip(mask(as_text(value)), width) for name, value in parts.items() if value is not None}
    if span.message:
        own["status_message"] = clip(labels.mask.reason(span.message), width)
    own["type"] = span.type
    if span.level:
        own["level"] = span.level
    for key, value in span.metadata.items():
        if value is not None:
            own[f"metadata.{key}"] = labels.short(as_text(value))
    return {**{f"langfuse.observation.{name}": value for name, value in own.items()}, **span.attributes}


def _end(exchange: Exchange) -> float:
    return exchange.started + exchange.latency_ms / 1000


def _is_hidden(generation: Generation, calls: list[ToolCall]) -> bool:
    """Whether the model only called mocked tools. The agent never gets such an answer, so it cannot trace it."""
    mocked = [(call.name, call.arguments) for call in calls if call.mocked]
    asked = [read_tool_call(asdict(request)) for request in requested_calls(generation)]
    return bool(asked) and all((call.name, call.arguments) in mocked for call in asked)


def _turns(trial: Trial, parent: str) -> Iterator[Span]:
    room = MOST_TOOL_CALLS
    for number, exchange in enumerate(trial.transcript.exchanges, 1):
        reply = exchange.reply
        calls = [call for call in (reply and reply.tool_calls) or () if call.mocked or trial.traced_by != "agent"]
        turn = Span(
            id=exchange.span_id,
            parent=parent,
            name=f"turn {number}",
            type="span",
            started=exchange.started,
            ended=_end(exchange),
            input=exchange.user,
        )
        if reply:
            turn.output = reply.text
            turn.metadata = {
                "intent": reply.intent,
                "first_token_ms": reply.first_token_ms,
                "tool_calls_left_out": max(0, len(calls) - room) or None,
            }
        else:
            turn.level, turn.message = "ERROR", trial.why()
        yield turn
        yield from (_tool(call, order, turn) for order, call in enumerate(calls[:room], 1))
        room = max(0, room - len(calls))


def _tool(call: ToolCall, order: int, turn: Span) -> Span:
    """A tool call's span. If the agent gave no times, it is placed at the end of its turn with no duration."""
    started = turn.ended if call.started is None else call.started
    return Span(
        id=digest([turn.id, order]),
        parent=turn.id,
        name=call.name,
        type="tool",
        started=started,
        ended=call.ended or started,
        input=call.arguments,
        output=call.result,
        level=("WARNING" if call.mocked else "ERROR") if call.error else None,
        message=call.error,
        metadata={"mocked": call.mocked, "order": order, "timed": call.started is not None},
    )


def _scoring(trial: Trial, root: Span, started: float) -> Span | None:
    judged = [generation.started for generation in trial.generations if generation.role == "judge"]
    if not (trial.checks or trial.judgement or judged or trial.spend):
        return None
    shown = ("kind", "outcome", "reason", "expected", "actual")
    checks = [{key: getattr(check, key) for key in shown if getattr(check, key)} for check in trial.checks]
    return Span(
        id=scoring_span(trial.trace_id),
        parent=root.id,
        name="scoring",
        type="evaluator",
        started=min([started, *judged]),
        ended=root.ended,
        output={
            "outcome": trial.outcome,
            "score": trial.score,
            "checks": checks,
            **({"rubric": asdict(trial.judgement)} if trial.judgement else {}),
        },
        level=root.level,
        message=root.message,
    )


def _generation(generation: Generation, span_id: str, parent: str, *, replayed: bool) -> Span:
    return Span(
        id=span_id,
        parent=parent,
        name=generation.role,
        type="generation",
        started=generation.started,
        ended=generation.ended,
        input=generation.input,
        output=generation.output,
        level="ERROR" if generation.error else None,
        message=generation.error,
        metadata={
            "role": generation.role,
            "replayed": replayed or None,
            "settings": generation.settings or None,
            "tools": [tool["name"] for tool in generation.tools] or None,
        },
        attributes={"langfuse.observation.model.name": generation.model, **_spending(generation.usage)},
        overhead=generation.role != "agent",
    )


def _spending(usage: Usage) -> Attributes:
    """Tokens and cost. An unknown cost is left out, so that Langfuse can work it out from its own prices."""
    tokens = {"input": usage.input_tokens, "output": usage.output_tokens, "total": usage.tokens}
    spending: Attributes = {"langfuse.observation.usage_details": json.dumps(tokens)}
    if usage.cost is not None:
        spending["langfuse.observation.cost_details"] = json.dumps({"total": usage.cost})
    return spending
