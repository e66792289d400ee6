"""Reads labelled transcripts: one JSON object a line, or a JSON or YAML list."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gate.cases.rubric import build_rubric
from gate.checks.judged import Grounded, Semantic
from gate.config.text_file import Warn, read_text
from gate.config.yaml_tree import locate, parse, typed
from gate.core.case import Rubric
from gate.core.check import Check
from gate.core.errors import InputError, raise_any, refuse
from gate.core.text import as_text, one_line
from gate.core.transcript import Exchange, Reply, Transcript
from gate.transcripts import messages

_LABELS = dict.fromkeys(("true", "pass", "passed", "yes", "1", "1.0"), True)
_LABELS |= dict.fromkeys(("false", "fail", "failed", "no", "0", "0.0"), False)


@dataclass(frozen=True, slots=True)
class LabelledRow:
    line: int
    label: bool
    transcript: Transcript
    test: Rubric | Check


def read_rows(path: Path, default: Rubric | Check | None, warn: Warn | None = None) -> list[LabelledRow]:
    """`default` is the rubric or check for rows that have none of their own."""
    rows = []
    problems = []
    for line, data in _records(read_text(path, str(path), warn), path):
        try:
            if not isinstance(data, dict):
                raise refuse("this is not a JSON object", "write one on each line")
            rows.append(LabelledRow(line, _label(data), _transcript(data), _test(data, default)))
        except InputError as error:
            problems.append(replace(error.problems[0], file=str(path), line=line))
    raise_any(problems)
    if not rows:
        raise refuse("holds no rows", "see docs/guides/judge.md for their shape", str(path))
    return rows


def read_rubric(path: Path, warn: Warn) -> Rubric:
    text = read_text(path, str(path), warn)
    try:
        return build_rubric(text)
    except InputError as error:
        raise InputError(replace(error.problems[0], file=str(path))) from error


def _records(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    if path.suffix.lower() in (".yaml", ".yml") or text.lstrip().startswith("["):
        document = parse(text, str(path))
        for index, item in enumerate(document if isinstance(document, list) else ()):
            yield locate(document, [index])[0], typed(item, exact=True)
        return
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield number, json.loads(line)
        except (ValueError, RecursionError):
            yield number, None


def _first(data: dict[str, Any], *keys: str) -> Any:
    return next((data[key] for key in keys if data.get(key) is not None), None)


def _label(data: dict[str, Any]) -> bool:
    given = _first(data, "label", "passed", "reward")
    if (label := _LABELS.get(as_text(given).strip().lower())) is None:
        cause = '"label" is missing' if given is None else f'"label" cannot be {one_line(as_text(given), 40)}'
        raise refuse(cause, "write true where the conversation should pass, and false where it should fail")
    return label


def _test(data: dict[str, Any], default: Rubric | Check | None) -> Rubric | Check:
    rubric, criteria = data.get("rubric"), data.get("criteria")
    if rubric or criteria:
        listed = criteria if isinstance(criteria, list) else [criteria] if criteria else []
        return build_rubric(as_text(rubric or ""), [as_text(criterion) for criterion in listed])
    if default:
        return default
    if source := _first(data, "source", "knowledge"):
        return Grounded({"source": as_text(source)})
    if reference := data.get("reference"):
        return Semantic({"reference": as_text(reference)})
    raise refuse("nothing says what to judge", 'add "rubric", "criteria", "source" or "reference", or pass --rubric')


def _transcript(data: dict[str, Any]) -> Transcript:
    if isinstance(data.get("messages"), list):
        try:
            exchanges = messages.read(data["messages"], lenient=True).exchanges
        except ValueError as error:
            raise refuse('"messages" cannot be read', f'give each a "role" and a "content" ({error})') from error
    else:
        user, reply = data.get("user"), _first(data, "reply", "response")
        exchanges = [] if user is None or reply is None else [Exchange(as_text(user), Reply(as_text(reply), []))]
    if not any(exchange.reply for exchange in exchanges):
        raise refuse("the row has no reply of the agent", 'give it "user" and "reply", or "messages"')
    return Transcript(exchanges)
