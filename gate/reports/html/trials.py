"""One trial as JSON for the page's script. Figures are rounded here, and the agent's data is passed on as text."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from gate.core import rounding
from gate.core.run import TrialRef
from gate.core.spend import describe_cost, total
from gate.core.text import as_text
from gate.core.transcript import Exchange, Generation, ToolCall
from gate.core.trial import CheckResult, CriterionResult, Judgement, Outcome, Purpose, Trial, at_least
from gate.reports.html.model_calls import RepeatedParts, model_call
from gate.reports.load_wording import millis
from gate.transcripts.model_calls import generations_by_turn, new_results, requested_calls
from gate.transcripts.tool_calls import json_or_text

_DECIMAL = re.compile(r"\d[.eE][-+]?\d")

score_text = lru_cache(maxsize=1024)(rounding.score)  # a large run has few different scores


def shown_trial(trial: Trial, ref: TrialRef, repeated: RepeatedParts, old_failures: Sequence[str]) -> dict[str, Any]:
    """Adds to `repeated` the prompts, tools and settings to which its model calls refer."""
    replayed, judgement = trial.purpose is Purpose.REPLAY, trial.judgement
    turns = zip(trial.transcript.exchanges, generations_by_turn(trial), strict=True)
    shown = {
        "side": trial.side,
        "outcome": trial.outcome,
        "turns": [_turn(exchange, generations, repeated, replayed=replayed) for exchange, generations in turns],
        "checks": [_check(check) for check in trial.checks],
    }
    usage = total(trial.spend.values()) if trial.spend else None
    optional = {
        "score": trial.score is not None and score_text(trial.score, judgement.threshold if judgement else None),
        "replayed": replayed,
        "why": trial.outcome is not Outcome.PASSED and trial.why(old_failures),
        "log": trial.error and trial.error.log,
        "opening": trial.transcript.opening_events,
        "judgement": judgement and _judgement(judgement),
        "attempt": trial.attempt > 1 and trial.attempt,
        "spent": usage and usage.calls and f"{usage.tokens:,} tokens, {describe_cost(usage)}",
        "trace": ref.trace_id,
    }
    return shown | _without_empty(optional)


def _turn(
    exchange: Exchange, generations: Sequence[Generation], repeated: RepeatedParts, *, replayed: bool
) -> dict[str, Any]:
    """A replay has no times, since they say nothing about the agent."""
    shown: dict[str, Any] = {"user": exchange.user}
    if exchange.human_delay_ms:
        shown["delay"] = millis(exchange.human_delay_ms)
    if generations:
        shown["modelCalls"] = [model_call(generation, repeated, replayed=replayed) for generation in generations]
    if reply := exchange.reply:
        originals = _original_texts(generations)
        first_token = "" if reply.first_token_ms is None else f", first token {millis(reply.first_token_ms)}"
        optional = {
            "tool_calls": [_tool_call(call, originals, replayed=replayed) for call in reply.tool_calls or ()],
            "intent": reply.intent,
            "events": reply.events,
            "time": not replayed and millis(exchange.latency_ms) + first_token,
        }
        shown["reply"] = {"text": reply.text} | _without_empty(optional)
    return shown


def _original_texts(generations: Sequence[Generation]) -> dict[str, str]:
    """Arguments and results as the model's traffic has them, by their text after parsing, which turns 10.50 to 10.5."""
    texts = [call.arguments for generation in generations for call in requested_calls(generation)]
    texts += [result for generation in generations for _, result in new_results(generation)]
    return {as_text(json_or_text(text)): text for text in texts if isinstance(text, str) and _DECIMAL.search(text)}


def _tool_call(call: ToolCall, originals: dict[str, str], *, replayed: bool) -> dict[str, Any]:
    """An empty result is kept, as it is not the same as one that the agent did not show."""
    shown: dict[str, Any] = {"name": call.name}
    for name, value in (("arguments", call.arguments), ("result", call.result), ("error", call.error)):
        if value is not None:
            text = as_text(value)
            shown[name] = originals.get(text, text)
    if call.mocked:
        shown["mocked"] = True
    if call.started is not None and call.ended is not None and not replayed:
        shown["time"] = millis((call.ended - call.started) * 1000)
    return shown


def _check(check: CheckResult) -> dict[str, Any]:
    shown = {"kind": check.kind, "outcome": check.outcome, "turn": check.turn, "expected": check.expected}
    if check.outcome is Outcome.PASSED:
        return shown | _without_empty({"reason": check.reason})
    return shown | {"reason": check.reason, "actual": check.actual, "diff": check.diff}


def _judgement(judgement: Judgement) -> dict[str, Any]:
    return {
        "score": score_text(judgement.score, judgement.threshold),
        "threshold": rounding.in_full(judgement.threshold),
        "verdict": judgement.verdict,
        "criteria": [_criterion(criterion, judgement.threshold) for criterion in judgement.criteria],
        "critical_failures": judgement.critical_failures,
    }


def _criterion(criterion: CriterionResult, threshold: float) -> dict[str, str]:
    return {
        "text": criterion.text,
        "weight": rounding.percent(criterion.weight),
        "score": score_text(criterion.score, threshold),
        "tone": "good" if at_least(criterion.score, threshold) else "warn" if criterion.score > 0 else "bad",
        "reason": criterion.reason,
        "evidence": criterion.evidence,
    }


def _without_empty(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}
