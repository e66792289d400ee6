"""Turns a run's results into one row for each case, with the conversation that best shows its outcome."""

from collections.abc import Iterator

from gate.authoring.export.files import LONGEST_CELL, Value, stored_length
from gate.checks.tools import format_call
from gate.core.run import Run
from gate.core.text import clip
from gate.core.transcript import Transcript
from gate.core.trial import Outcome, ReadTrial, Side

COLUMNS = (
    *("id", "name", "suite", "tags", "outcome", "change", "blocks", "flaky", "score", "baseline score"),
    *("draft passed", "draft trials", "baseline passed", "baseline trials", "why"),
    *("conversation", "last reply", "tool calls", "latency ms", "human delay ms", "trace"),
)


def result_rows(run: Run, read_trial: ReadTrial) -> Iterator[list[Value]]:
    for case in run.cases:
        example = case.example(Side.DRAFT)
        played = read_trial(example.offset).transcript if example and example.offset is not None else Transcript()
        counts = [
            number
            for trials in (case.draft, case.baseline)
            for number in (sum(trial.outcome is Outcome.PASSED for trial in trials), len(trials))
        ]
        row: list[Value] = [
            *(
                case.id,
                case.name,
                case.suite,
                ", ".join(case.tags),
                case.outcome.value,
                case.change and case.change.value,
            ),
            *(", ".join(case.blocked_by), "yes" if case.flaky else "no", case.score, case.baseline_score),
            *counts,
            case.why,
            "\n".join(_lines(played)),
            next((reply.text for reply in reversed(played.replies())), ""),
            "\n".join(format_call(call.name, call.arguments) for call in played.tool_calls()),
            round(sum(exchange.latency_ms for exchange in played.exchanges)) if played.exchanges else None,
            round(sum(exchange.human_delay_ms for exchange in played.exchanges)) if played.exchanges else None,
            run.trace_url(case),
        ]
        yield [_clip_to_cell(value) if isinstance(value, str) else value for value in row]


def _lines(transcript: Transcript) -> Iterator[str]:
    for exchange in transcript.exchanges:
        yield f"user: {exchange.user}"
        if exchange.reply:
            yield f"agent: {exchange.reply.text}"


def _clip_to_cell(text: str) -> str:
    width = LONGEST_CELL - 1  # leaves room for the sign that keeps it from being a formula
    while stored_length(text := clip(text, width)) >= LONGEST_CELL:
        width = width * 3 // 4
    return text
