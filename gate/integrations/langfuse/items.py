"""A case as a dataset item."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from gate.core.case import Case, Turn
from gate.core.codec import digest, map_texts
from gate.core.run import CaseResult
from gate.core.text import as_text, clip
from gate.core.trial import Trial
from gate.integrations.langfuse.labels import Labels

_LONGEST_PART = 300_000  # characters, so that an item stays under Langfuse's 4.5 MB in any script


@dataclass(frozen=True, slots=True)
class DatasetItem:
    id: str
    input: Any
    expected_output: Any
    metadata: dict[str, Any]  # its `fingerprint` tells whether the server's copy is up to date


def item_of(case: Case, labels: Labels) -> DatasetItem:
    asked = {"turns": [turn.user for turn in case.turns], "script": case.script, "variables": case.variables}
    given = _masked({key: value for key, value in asked.items() if value}, labels)
    expected = expected_output(case, labels)
    about = {"case": case.id, "name": case.name, "file": case.file, "suite": case.suite, "tags": list(case.tags[:50])}
    metadata = map_texts(about, labels.short)
    return DatasetItem(
        labels.item_id(case.id), given, expected, metadata | {"fingerprint": digest([given, expected, metadata])}
    )


def expected_output(case: Case, labels: Labels) -> Any:
    checks = [
        {check.kind: check.value} | ({} if turn is None else {"turn": turn + 1}) for turn, check in case.all_checks()
    ]
    expected = {"checks": checks, **(asdict(case.rubric) if case.rubric else {})}
    return _masked({key: value for key, value in expected.items() if value}, labels)


def placeholder_case(case_id: str, result: CaseResult | None, trial: Trial | None) -> Case:
    """Rebuilds a case from a stored run, for when its file is not available."""
    file, _, name = case_id.partition("::")
    result = result or CaseResult(id=case_id, name=name, file=file)
    turns = tuple(Turn(exchange.user) for exchange in trial.transcript.exchanges) if trial else ()
    return Case(
        id=case_id,
        name=result.name,
        file=result.file,
        line=result.line,
        format="",
        suite=result.suite,
        tags=tuple(result.tags),
        turns=turns,
    )


def is_placeholder(case: Case) -> bool:
    return not case.format


def _masked(value: Any, labels: Labels) -> Any:
    """The value with masks applied. It becomes text if it had to be cut, or if a mask replaced a number."""
    text = clip(labels.mask(as_text(map_texts(value, labels.mask))), _LONGEST_PART)
    try:
        return json.loads(text, parse_constant=str)
    except ValueError:
        return text
