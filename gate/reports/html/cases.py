"""The cases as data for the page's script: an index of all, and a block of trials for each."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gate.core import codec
from gate.core.run import CaseResult, Change, Run, TrialRef
from gate.core.spend import describe_cost, total
from gate.core.trial import Outcome, Purpose, ReadTrial, Side, Trial
from gate.diagnosis.first_difference import PARTS, parts
from gate.llm.tool_definitions import definitions
from gate.reports import wording
from gate.reports.html.markup import inert, inert_value

_LARGE_TRIAL = 200_000  # bytes; the texts of a larger one are shortened
_LONGEST_TEXT = 20_000
_ROWS_AT_ONCE = 500
TONES = {Outcome.PASSED: "good", Outcome.FAILED: "bad", Outcome.ERROR: "warn", Outcome.SKIPPED: "idle"}


@dataclass(slots=True)
class Survey:
    """What the overview needs from the transcripts, noted as they stream by."""

    cases: int = 0  # those whose conversations found room
    latencies: dict[Side, list[float]] = field(default_factory=lambda: {side: [] for side in Side})
    families: Counter[str] = field(default_factory=Counter)


def data(run: Run, read: ReadTrial, survey: Survey, room: int | None) -> Iterator[bytes]:
    ordered = run.worst_first()
    shared = {
        "tools": list(definitions(run.tools).values()),
        "parts": PARTS,
        "traceUrl": run.tracing and run.tracing.trace_url,
        "recorded": run.baseline == "recorded",
    }
    yield inert_value("shared", shared)
    for start in range(0, len(ordered), _ROWS_AT_ONCE):
        yield inert_value(f"rows-{start}", [_row(run, case) for case in ordered[start : start + _ROWS_AT_ONCE]])
    used = 0
    for number, case in enumerate(ordered):
        for place, block in enumerate(_trial_blocks(run, case, read, survey)):
            yield inert(f"trial-{number}-{place}", block)
            used += len(block)
        survey.cases += 1
        if room is not None and used > room:
            return


def _row(run: Run, case: CaseResult) -> dict[str, Any]:
    label = wording.label(case)
    doubtful = not case.blocked_by and (case.undecided or case.change is Change.UNCONFIRMED or label == "flaky")
    row = {
        "id": case.id,
        "name": case.name,
        "label": label,
        "tone": "bad" if case.blocked_by else "warn" if doubtful else TONES[case.outcome],
        "outcome": case.outcome,
        "score": case.score,
        "suite": case.suite,
        "place": f"{case.file}:{case.line}",
    }
    rare = {
        "why": case.why,
        "tags": case.tags,
        "flaky": case.flaky,
        "critical": case.critical,
        "edited": case.edited,
        "blockedBy": case.blocked_by,
        "replay": (case.why or case.flaky) and wording.replay(run, case),
        "record": [trial.outcome for trial in case.baseline if trial.offset is None],
    }
    return row | {key: value for key, value in rare.items() if value}


def _trial_blocks(run: Run, case: CaseResult, read: ReadTrial, survey: Survey) -> Iterator[bytes]:
    seen: dict[tuple[int, int], list[Any]] = {}
    compared = any(ref.offset is not None for ref in case.baseline)
    judge_config: Trial | None = None
    for side in (Side.BASELINE, Side.DRAFT):
        refs = case.trials(side)
        example = case.example(side) if len(refs) > 1 else next(iter(refs), None)
        for ref in refs:
            if ref.offset is None:
                continue
            trial = read(ref.offset)
            shown = _trial(trial, ref, is_example=ref is example)
            if compared:
                shown["marks"] = _marks(trial, seen)
            if side is Side.BASELINE and ref is example:
                judge_config = trial
            if side is Side.DRAFT and trial.outcome is Outcome.FAILED:
                from gate.diagnosis.families import diagnose

                shown["diagnosis"] = diagnosis = diagnose(trial, judge_config, run.tools)
                if diagnosis and ref is example:
                    survey.families[diagnosis.family] += 1
            if trial.purpose is Purpose.FIRST:
                survey.latencies[side] += [turn.latency_ms for turn in trial.transcript.exchanges if turn.reply]
            block = codec.dump(shown)
            yield block if len(block) <= _LARGE_TRIAL else codec.dump(codec.map_texts(shown, _shorten))


def _trial(trial: Trial, ref: TrialRef, *, is_example: bool) -> dict[str, Any]:
    """Without the calls that we made to models, which repeat the whole conversation."""
    shown: dict[str, Any] = {
        "side": trial.side,
        "outcome": trial.outcome,
        "score": trial.score,
        "turns": trial.transcript.exchanges,
        "checks": trial.checks,
    }
    usage = total(trial.spend.values()) if trial.spend else None
    rare = {
        "example": is_example,
        "why": trial.outcome is not Outcome.PASSED and trial.why(),
        "opening": trial.transcript.opening_events,
        "judgement": trial.judgement,
        "attempt": trial.attempt > 1 and trial.attempt,
        "spent": usage and usage.calls and f"{usage.tokens:,} tokens, {describe_cost(usage)}",
        "trace": ref.trace_id,
    }
    return shown | {key: value for key, value in rare.items() if value}


def _marks(trial: Trial, seen: dict[tuple[int, int], list[Any]]) -> list[list[int | None]]:
    """A number for each part of each turn, equal where the parts are: so the page can compare any two trials."""

    def number(turn: int, place: int, part: Any) -> int:
        versions = seen.setdefault((turn, place), [])
        if part not in versions:
            versions.append(part)
        return versions.index(part)

    return [
        [None if part is None else number(turn, place, part) for place, part in enumerate(parts(exchange))]
        for turn, exchange in enumerate(trial.transcript.exchanges)
    ]


def _shorten(text: str) -> str:
    if len(text) <= _LONGEST_TEXT:
        return text
    return f"{text[:_LONGEST_TEXT]}\n… {len(text) - _LONGEST_TEXT:,} more characters in trials.jsonl"
