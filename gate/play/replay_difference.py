"""Decides whether a finished replay was the same as its recording, and says where it first differed."""

from collections.abc import Callable
from itertools import zip_longest
from typing import Any

from gate.core.recording import ModelCall, RecordedCall
from gate.core.text import CUT, as_text, one_line
from gate.core.trial import Trial
from gate.play.playback import Playback
from gate.transcripts.fingerprints import leaves, transcript_data

Shown = Callable[[str], str]
"""Masks a text, and blanks what varies by nature."""

_BEFORE, _AFTER = 30, 40  # characters that are quoted around a difference


def find_difference(trial: Trial, playback: Playback, shown: Shown) -> str | None:
    recording = playback.recording
    if call := playback.unmatched:
        if playback.wrong_key:
            return f"the {call.role} does not send the key that main sent"
        return _of_request(call, playback.unasked(), shown)
    if trial.error:
        return f"the replay ends in an error: {one_line(trial.error.message)}"
    if unasked := playback.unasked():
        return f"the {unasked[0].role} leaves out a model call"
    if not playback.has_same_transcript(trial.transcript):
        old, new = transcript_data(recording.transcript), transcript_data(trial.transcript)
        return f"in the transcript, {_first_change(old, new, shown) or 'a time, a UUID or a masked value changes'}"
    if _results(trial) != _results(recording):
        return "the checks have other results"
    return None


def _results(trial: Trial) -> tuple[object, ...]:
    return trial.outcome, trial.score, [(check.key, check.outcome) for check in trial.checks]


def _of_request(call: ModelCall, unasked: list[RecordedCall], shown: Shown) -> str:
    recorded = next((it for it in unasked if it.role == call.role), None)
    if recorded is None:
        return f"the {call.role} makes a further model call"
    old = {"upstream": recorded.upstream, "path": recorded.path, "body": recorded.request}
    change = _first_change(old, {name: call.compared[name] for name in old}, shown)
    return f"in a request of the {call.role}, {change or 'a header, a time, a UUID or a masked value changes'}"


def _first_change(old: Any, new: Any, shown: Shown) -> str | None:
    for (old_path, before), (path, after) in zip_longest(leaves(old), leaves(new), fillvalue=("", None)):
        if old_path != path:
            return f"`{shown(min(filter(None, [old_path, path])))}` comes and goes"
        if before != after and (was := shown(as_text(before))) != (now := shown(as_text(after))):
            alike = next(at for at, (one, other) in enumerate(zip_longest(was, now)) if one != other)
            start = max(0, alike - _BEFORE)
            return f'`{shown(path)}` changes from "{_excerpt(was, start)}" to "{_excerpt(now, start)}"'
    return None


def _excerpt(text: str, start: int) -> str:
    return (CUT if start else "") + one_line(text[start:], _BEFORE + _AFTER)
