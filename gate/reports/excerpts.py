"""Excerpts of a trial as plain text of limited length. The caller must escape them."""

import posixpath
from collections.abc import Container

from gate.core import rounding
from gate.core.run import LOG_FILES, CaseResult, Run
from gate.core.text import as_text, clip, count, one_line, visible
from gate.core.transcript import Exchange, Transcript
from gate.core.trial import CRITICAL_FAILURE, RUBRIC, Outcome, ReadTrial, Side, Trial
from gate.reports.wording import ALSO_ON_MAIN

_MOST_FINDINGS = 8
_MOST_CALLS = 8
_SHORTEST_TURN = 400


def repo_path(run: Run, case: CaseResult) -> str:
    """The case's file, from the root of the repository."""
    return case.file if run.dataset_of(case.id) else posixpath.normpath(posixpath.join(run.context.folder, case.file))


def place_of(run: Run, case: CaseResult) -> str:
    """The case's file and line, or its dataset and item."""
    return case.id if run.dataset_of(case.id) else f"{repo_path(run, case)}:{case.line}"


def example_trial(case: CaseResult, side: Side, read: ReadTrial) -> Trial | None:
    """The stored trial that best shows what happened on this side."""
    example = case.example(side)
    return read(example.offset) if example and example.offset is not None else None


def findings(trial: Trial, old_failures: Container[str] = ()) -> list[str]:
    """Every reason that the trial did not pass, a line each. Those that main shares come last, and say so."""
    keyed = [
        (check.key, check.reason if check.turn is None else f"turn {check.turn + 1}: {check.reason}")
        for check in trial.checks
        if check.outcome is Outcome.FAILED
    ]
    if judged := trial.judgement:
        keyed += [
            (f"{CRITICAL_FAILURE}{index}", f"critical failure: {it.text} ({it.reason})")
            for index, it in enumerate(judged.critical_failures)
            if it.happened
        ]
        if not judged.reached:
            weak = [it for it in judged.criteria if it.score < judged.threshold]
            keyed.append((RUBRIC, judged.shortfall))
            keyed += [(RUBRIC, f"{it.text}: {rounding.score(it.score, judged.threshold)}, {it.reason}") for it in weak]
    found = [trial.error.message] if trial.error else []
    found += [text for key, text in keyed if key not in old_failures]
    found += [f"{ALSO_ON_MAIN}: {text}" for key, text in keyed if key in old_failures]
    rest = [f"… and {len(found) - _MOST_FINDINGS:,} more"] if len(found) > _MOST_FINDINGS else []
    return [one_line(text, 400) for text in found[:_MOST_FINDINGS]] + rest


def log_end(trial: Trial | None) -> tuple[str, str] | None:
    """A title and the last lines of the agent's log, if the trial ended in a crash that has any."""
    if not (trial and trial.error and trial.error.log):
        return None
    return f"The end of its log (more in {LOG_FILES[trial.side]})", trial.error.log


def turns_to_show(trial: Trial) -> int | None:
    """How many turns, from the first, are needed to show why the trial failed. None if all of them are."""
    turns = [check.turn for check in trial.checks if check.outcome is Outcome.FAILED]
    if trial.error or trial.judgement or None in turns:
        return None
    return max((turn + 1 for turn in turns if turn is not None), default=None)


def conversation(transcript: Transcript, start: int = 0, stop: int | None = None, *, room: int) -> str:
    """The turns from `start` to `stop`, in about `room` characters. Middle turns that do not fit are left out."""
    turns = list(enumerate(transcript.exchanges, 1))[start:stop]
    most = max(2, room // _SHORTEST_TURN)
    left_out = len(turns) - most
    if left_out > 0:
        del turns[most // 2 : most // 2 + left_out]
    texts = [_turn(number, exchange, room // len(turns)) for number, exchange in turns]
    if left_out > 0:
        texts.insert(most // 2, f"… {count(left_out, 'turn')} left out")
    return "\n".join(texts)


def _turn(number: int, exchange: Exchange, room: int) -> str:
    said = [("user", _speech(exchange.user, max(40, room // 4)))]
    if reply := exchange.reply:
        calls = reply.tool_calls or []
        width = max(60, room // 4 // max(1, min(len(calls), _MOST_CALLS)))
        for call in calls[:_MOST_CALLS]:
            answer = f"error: {call.error}" if call.error else "" if call.result is None else as_text(call.result)
            called = f"{call.name}({as_text(call.arguments or {})})"
            said.append(("tool", one_line(f"{called} → {answer}" if answer else called, width)))
        if len(calls) > _MOST_CALLS:
            said.append(("tool", f"… and {len(calls) - _MOST_CALLS:,} more"))
        said.append(("agent", _speech(reply.text, max(80, room // 2))))
    return "\n".join(f"{number} {who:<5} │ {text}" for who, text in said)


def _speech(text: str, room: int) -> str:
    """Further lines are indented, so that a reply cannot pass for a turn of its own."""
    return clip(visible(text[: room + 2]).replace("\n", "\n        │ "), room)
