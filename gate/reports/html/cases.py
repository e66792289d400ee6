"""The cases as JSON for the page's script: the rows of the list, and one block for each trial."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from markupsafe import Markup

from gate.core import codec
from gate.core.managed import DATASET_PREFIX
from gate.core.run import CaseResult, Change, Difference, Run, TrialRef
from gate.core.text import clip, count, one_line
from gate.core.trial import Outcome, Purpose, ReadTrial, Side, Trial
from gate.diagnosis.families import diagnose_case
from gate.diagnosis.turns import PARTS, parts
from gate.reports import wording
from gate.reports.html.model_calls import RepeatedParts
from gate.reports.html.trials import score_text, shown_trial
from gate.transcripts.tool_calls import definitions

_LARGE_BLOCK = 200_000  # bytes; the texts of a larger one are shortened
_LONGEST_TEXT = 20_000
_ROWS_AT_ONCE = 500
_CHUNK_BYTES = 32_000
_ELEMENT = b'<script type="application/json" id="%s">%s</script>\n'
TONES = {Outcome.PASSED: "good", Outcome.FAILED: "bad", Outcome.ERROR: "warn", Outcome.SKIPPED: "idle"}


@dataclass(slots=True)
class TrialStats:
    """What the overview needs from the trials. It is collected while their blocks are written."""

    cases: int = 0  # how many cases have their conversations on the page
    latencies: dict[Side, list[float]] = field(default_factory=lambda: {side: [] for side in Side})
    families: Counter[str] = field(default_factory=Counter)


def data_blocks(run: Run, read: ReadTrial, stats: TrialStats, max_bytes: int | None) -> Iterator[Markup]:
    """Yields the JSON blocks as script elements, in chunks. A loop in the template would be slower for each trial."""
    chunk = bytearray()
    for element_id, json in _blocks(run, read, stats, max_bytes):
        # With every "<" escaped, no text in the JSON can end the element.
        chunk += _ELEMENT % (element_id.encode(), json.replace(b"<", b"\\u003c"))
        if len(chunk) >= _CHUNK_BYTES:
            yield Markup(chunk.decode())
            chunk.clear()
    yield Markup(chunk.decode())


def _blocks(run: Run, read: ReadTrial, stats: TrialStats, max_bytes: int | None) -> Iterator[tuple[str, bytes]]:
    """Yields the id and the JSON of each block. It stops after the case whose trials use up `max_bytes`."""
    ordered = run.worst_first()
    shared = {
        "tools": list(definitions(run.tools).values()),
        "parts": PARTS,
        "traceUrl": run.tracing and run.tracing.trace_url,
    }
    yield "shared", codec.dump(shared)
    for start in range(0, len(ordered), _ROWS_AT_ONCE):
        rows = [_row(run, case, read) for case in ordered[start : start + _ROWS_AT_ONCE]]
        yield f"rows-{start}", codec.dump(rows)
    used, written = 0, set[str]()
    for number, case in enumerate(ordered):
        repeated: RepeatedParts = {}
        for place, block in enumerate(_trial_blocks(run, case, read, stats, repeated)):
            yield f"trial-{number}-{place}", block
            used += len(block)
        for key in sorted(repeated.keys() - written):
            yield f"part-{key}", (block := _dump_shortened(repeated[key]))
            used += len(block)
        written.update(repeated)
        stats.cases += 1
        if max_bytes is not None and used > max_bytes:
            return


def _row(run: Run, case: CaseResult, read: ReadTrial) -> dict[str, Any]:
    label = wording.label(case)
    doubtful = not case.blocked_by and (case.undecided or case.change is Change.UNCONFIRMED or label == "flaky")
    row = {
        "id": case.id,
        "name": case.name,
        "label": label,
        "tone": "bad" if case.blocked_by else "warn" if doubtful else TONES[case.outcome],
        "outcome": case.outcome,
        "suite": case.suite,
        "place": case.id if case.file.startswith(DATASET_PREFIX) else f"{case.file}:{case.line}",
    }
    optional = {
        "score": case.score is not None and score_text(case.score),
        "description": clip(case.description.strip(), _LONGEST_TEXT),
        "why": _why(case, read),
        "difference": case.first_difference and _difference(case.first_difference),
        "tags": case.tags,
        "flaky": case.flaky,
        "sameAsMain": case.same_as_main,
        "history": case.history,
        "critical": case.critical,
        "edited": case.edited,
        "blockedBy": case.blocked_by,
        "replay": (case.why or case.flaky) and wording.replay(run, case),
        "record": [trial.outcome for trial in case.baseline if trial.offset is None],
    }
    return row | {key: value for key, value in optional.items() if value}


def _why(case: CaseResult, read: ReadTrial) -> str:
    """A flaky case that passed has no reason of its own, so it gets that of the trial on which the page opens."""
    why = case.why
    if not why and case.flaky and (failure := _first_shown(case, Side.DRAFT)) and failure.offset is not None:
        failed = sum(ref.outcome is Outcome.FAILED for ref in case.draft)
        why = f"{failed:,} of {count(len(case.draft), 'trial')} failed: {one_line(read(failure.offset).why(), 1000)}"
    return f"{why} (known: {case.known_failure})" if why and case.known_failure else why


def _difference(difference: Difference) -> dict[str, Any]:
    lines = difference.diff.split("\n")
    main, draft = ([line[2:] for line in lines if line.startswith(sign)] for sign in "-+")
    return {"title": wording.difference_title(difference), "summary": difference.summary, "main": main, "draft": draft}


def _first_shown(case: CaseResult, side: Side) -> TrialRef | None:
    """The trial on which the page opens. Of a flaky case that passed, the reader wants to see a failure."""
    refs = case.trials(side)
    if side is Side.DRAFT and case.flaky and case.outcome is Outcome.PASSED:
        refs = [ref for ref in refs if ref.outcome is Outcome.FAILED][:1] or refs
    return case.example(side) if len(refs) > 1 else next(iter(refs), None)


def _trial_blocks(
    run: Run, case: CaseResult, read: ReadTrial, stats: TrialStats, repeated: RepeatedParts
) -> Iterator[bytes]:
    seen: dict[tuple[int, int], list[Any]] = {}
    compared = any(ref.offset is not None for ref in case.baseline)
    baseline_example: Trial | None = None
    for side in (Side.BASELINE, Side.DRAFT):
        example = _first_shown(case, side)
        for ref in case.trials(side):
            if ref.offset is None:
                continue
            trial = read(ref.offset)
            shown = shown_trial(trial, ref, repeated, case.old_failures)
            if ref is example:
                shown["example"] = True
            if compared:
                shown["marks"] = _marks(trial, seen)
            if side is Side.BASELINE and ref is example:
                baseline_example = trial
            if side is Side.DRAFT and ref is example and trial.outcome is Outcome.FAILED:
                shown["diagnosis"] = diagnosis = diagnose_case(run, case, trial, baseline_example)
                if diagnosis and case.outcome is not Outcome.PASSED:
                    stats.families[diagnosis.family] += 1
            if trial.purpose is Purpose.FIRST:
                stats.latencies[side] += [turn.latency_ms for turn in trial.transcript.exchanges if turn.reply]
            yield _dump_shortened(shown)


def _marks(trial: Trial, seen: dict[tuple[int, int], list[Any]]) -> list[list[int | None]]:
    """Numbers each part of each turn. Equal parts get the same number, so the page can compare any two trials."""

    def number(turn: int, place: int, part: Any) -> int:
        versions = seen.setdefault((turn, place), [])
        if part not in versions:
            versions.append(part)
        return versions.index(part)

    return [
        [None if part is None else number(turn, place, part) for place, part in enumerate(parts(exchange))]
        for turn, exchange in enumerate(trial.transcript.exchanges)
    ]


def _dump_shortened(value: object) -> bytes:
    block = codec.dump(value)
    return block if len(block) <= _LARGE_BLOCK else codec.dump(codec.map_texts(value, _shorten))


def _shorten(text: str) -> str:
    if len(text) <= _LONGEST_TEXT:
        return text
    return f"{text[:_LONGEST_TEXT]}\n… {len(text) - _LONGEST_TEXT:,} more characters in trials.jsonl"
