"""The keywords of JSON Schema that gate evaluates itself: patterns with a time limit, exact multiples, and formats."""

from collections.abc import Iterator
from datetime import datetime
from fractions import Fraction
from functools import cache
from typing import Any

from jsonschema import FormatChecker, ValidationError, validators

from gate.checks.patterns import search
from gate.core.json_data import as_number

# A fixed list, so that a result does not depend on which optional libraries are installed.
FORMATS = FormatChecker(("date", "email", "ipv4", "ipv6", "uuid"))


@FORMATS.checks("date-time", raises=ValueError)
def _is_date_time(value: object) -> bool:
    return not isinstance(value, str) or ("T" in value.upper() and bool(datetime.fromisoformat(value.upper())))


@cache
def with_own_keywords(dialect: Any) -> Any:
    def additional_properties(validator: Any, allowed: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(instance, dict):
            patterns = schema.get("patternProperties", ())
            rest = {key: value for key, value in instance.items() if not any(search(it, key) for it in patterns)}
            named = {"properties": schema.get("properties", {})}
            yield from dialect.VALIDATORS["additionalProperties"](validator, allowed, rest, named)

    own = {"pattern": _pattern, "patternProperties": _pattern_properties, "multipleOf": _multiple_of}
    extend: Any = validators.extend
    return extend(dialect, own | {"additionalProperties": additional_properties})


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not search(pattern, instance):
        yield ValidationError(f"{instance!r} does not match {pattern}")


def _pattern_properties(validator: Any, patterns: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
    for key, value in instance.items() if isinstance(instance, dict) else ():
        for pattern, inner in patterns.items():
            if search(pattern, key):
                yield from validator.descend(value, inner, path=key, schema_path=pattern)


def _multiple_of(validator: Any, step: float, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """In floating point, 19.99 is no multiple of 0.01."""
    if validator.is_type(instance, "number"):
        number = as_number(instance)
        if number is None or Fraction(number) % Fraction(str(step)):
            yield ValidationError(f"{instance!r} is not a multiple of {step}")
