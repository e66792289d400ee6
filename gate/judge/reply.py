"""The JSON Schema of the judge's answer, and the score that is computed from it."""

import math
from typing import Any

from gate.core.case import Rubric
from gate.core.text import as_text, one_line
from gate.core.trial import CriterionResult, CriticalResult, Judgement
from gate.llm.replies import strict_object

_TEXT = {"type": "string"}


def schema(rubric: Rubric) -> dict[str, Any]:
    def entries(ids: list[str], **decision: dict[str, Any]) -> dict[str, Any]:
        entry = strict_object(id=_TEXT | ({"enum": ids} if ids else {}), evidence=_TEXT, reason=_TEXT, **decision)
        return {"type": "array", "items": entry, "minItems": len(ids), "maxItems": len(ids)}

    return strict_object(
        criteria=entries(_ids("c", len(rubric.criteria)), score={"type": "number", "minimum": 0, "maximum": 1}),
        critical_failures=entries(_ids("f", len(rubric.critical_failures)), happened={"type": "boolean"}),
        verdict=_TEXT,
    )


def read(data: dict[str, Any], rubric: Rubric, threshold: float) -> Judgement:
    """Raises ValueError where anything that was asked for is missing or out of range. Nothing gets a default."""
    scored = _entries(data, "criteria", _ids("c", len(rubric.criteria)))
    criteria = [
        CriterionResult(criterion.text, criterion.weight, _score(entry), *_reason_and_evidence(entry))
        for criterion, entry in zip(rubric.criteria, scored, strict=True)
    ]
    watched = _entries(data, "critical_failures", _ids("f", len(rubric.critical_failures)))
    failures = [
        CriticalResult(text, _happened(entry), *_reason_and_evidence(entry))
        for text, entry in zip(rubric.critical_failures, watched, strict=True)
    ]
    if criteria:
        score = round(math.fsum(criterion.score * criterion.weight for criterion in criteria), 9)
    else:
        score = float(not any(failure.happened for failure in failures))
    return Judgement(criteria, failures, " ".join(as_text(data.get("verdict") or "").split()), score, threshold)


def _ids(letter: str, how_many: int) -> list[str]:
    return [f"{letter}{number + 1}" for number in range(how_many)]


def _entries(data: dict[str, Any], key: str, ids: list[str]) -> list[dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    listed = data.get(key)
    for entry in listed if isinstance(listed, list) else ():
        name = str(entry.get("id")).strip().lower() if isinstance(entry, dict) else ""
        if name in ids and found.setdefault(name, entry) != entry:
            raise ValueError(f'"{key}" has {name} twice')
    if missing := [name for name in ids if name not in found]:
        raise ValueError(f'"{key}" lacks {", ".join(missing)}')
    return [found[name] for name in ids]


def _score(entry: dict[str, Any]) -> float:
    given = as_text(entry.get("score"))
    try:
        score = float(given)
    except ValueError:
        score = math.nan
    if not 0 <= score <= 1:
        raise ValueError(f"the score of {entry['id']} must be a number from 0 to 1, not {one_line(given, 30)}")
    return score


def _happened(entry: dict[str, Any]) -> bool:
    given = as_text(entry.get("happened")).lower()
    if given not in ("true", "false"):
        raise ValueError(f'"happened" of {entry["id"]} must be true or false, not {one_line(given, 30)}')
    return given == "true"


def _reason_and_evidence(entry: dict[str, Any]) -> tuple[str, str]:
    return as_text(entry.get("reason") or ""), as_text(entry.get("evidence") or "")
