"""Conditions on the values inside JSON data, as `where` and `json` write them: `{amount: {min: 1, max: 100}}`."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gate.checks.patterns import regex_problem, search
from gate.config.validation import Data, Many, Model, Text
from gate.config.yaml_tree import typed
from gate.core.errors import Problem
from gate.core.json_data import as_number, matches
from gate.core.text import as_json, as_text, has_placeholder, one_line

if TYPE_CHECKING:
    from jsonpath import CompoundJSONPath, JSONPath

Conditions = dict[str, dict[str, Any]]
"""For each name or path, its matchers with their operands."""

_DOTTED = re.compile(r"\w+(\.\w+|\.\*|\[(-?\d+|\*)\])+")
_BELOW_WILDCARD = re.compile(r"(.*(?:\[\*]|\.\*))\.([\w.]+)")
_WORDS = {"equals": "", "contains": "containing ", "regex": "matching ", "one_of": "one of "}
_WORDS |= {"min": "at least ", "max": "at most "}


def _bound(value: Any) -> Any:
    if as_number(value := typed(value)) is None and not has_placeholder(value):
        raise ValueError(f'"{one_line(as_text(value), 60)}" is not a number; write one, such as 100')
    return value


Bound = Annotated[Any, AfterValidator(_bound), Field(json_schema_extra={"type": ["number", "string"]})]
"""A number, or a {{variable}} that stands for one."""


class Matcher(Model):
    equals: Data = None
    contains: Annotated[Any, BeforeValidator(lambda value: typed(value, exact=True))] = None
    regex: Text | None = None
    one_of: Many[Data] | None = Field(None, min_length=1)
    min: Bound = None
    max: Bound = None
    absent: bool | None = Field(None, description="True if there must be no such value, or null.")

    verbatim = frozenset({"equals"})

    @model_validator(mode="after")
    def _can_hold_and_fail(self) -> Self:
        if not self.model_fields_set or self.contains == "":
            raise ValueError(f"there is nothing to match; give a value, or one of: {', '.join(Matcher.model_fields)}")
        if self.absent and len(self.model_fields_set) > 1:
            raise ValueError("a value that is absent can match nothing else; keep `absent` or the rest")
        return self


def _from_value(value: object) -> object:
    return value if isinstance(value, dict) else {"equals": value}


def _as_conditions(matchers: dict[str, Matcher]) -> Conditions:
    return {str(place): matcher.model_dump(exclude_unset=True) for place, matcher in matchers.items()}


ConditionsShape = Annotated[
    dict[str, Annotated[Matcher, BeforeValidator(_from_value)]], Field(min_length=1), AfterValidator(_as_conditions)
]


def conditions_problem(conditions: Conditions) -> Problem | None:
    for place, matcher in conditions.items():
        if place.startswith("$") and _json_path(place) is None:
            return Problem(f'"{one_line(place, 80)}" is not a JSONPath', "write it like $.items[0].price")
        if problem := ("regex" in matcher and regex_problem(as_text(matcher["regex"]))) or range_problem(matcher):
            return problem
    return None


def range_problem(bounds: dict[str, Any]) -> Problem | None:
    """What is wrong with `min` and `max` once their variables are filled in."""
    for key in ("min", "max"):
        if key in bounds and as_number(bounds[key]) is None and not has_placeholder(bounds[key]):
            return Problem(f"`{key}` is {one_line(as_json(bounds[key]), 60)}, which is not a number", "give it one")
    least, most = (as_number(bounds.get(key)) for key in ("min", "max"))
    if least is not None and most is not None and least > most:
        return Problem(f"`min` is {least}, which is above `max`, so nothing can match", "swap them")
    return None


def unfilled_bounds(*ranges: dict[str, Any]) -> list[str]:
    return [bounds[key] for bounds in ranges for key in ("min", "max") if has_placeholder(bounds.get(key))]


def mismatches(conditions: Conditions, data: Any) -> Iterator[str]:
    """Says, for each condition that does not hold, what came and what was expected."""
    for place, matcher in conditions.items():
        values = _values_at(place, data)
        if matcher.get("absent"):
            wrong = [value for value in values if value is not None]
        elif not values or _is_missing_in_an_item(place, data):
            yield f"{place} is missing, expected {_describe(matcher)}"
            continue
        else:
            wrong = [value for value in values if not all(_holds(*item, value) for item in matcher.items())]
        if wrong:
            yield f"{place} is {one_line(as_json(wrong[0]), 120)}, expected {_describe(matcher)}"


def occurs(conditions: Conditions, data: Any) -> bool:
    """For a ban, where one value behind a wildcard is enough to break it."""

    def some_value_matches(place: str, matcher: dict[str, Any]) -> bool:
        values = _values_at(place, data) + [None] * _is_missing_in_an_item(place, data) or [None]
        return any(all(_holds(*item, value) for item in matcher.items()) for value in values)

    return all(some_value_matches(*condition) for condition in conditions.items())


def not_a_number(conditions: Conditions, data: Any) -> str | None:
    """Names a value that has a bound and is no number. A ban can then tell neither way."""
    for place, matcher in conditions.items():
        for value in _values_at(place, data) if matcher.keys() & {"min", "max"} else ():
            if value is not None and as_number(value) is None:
                return f"{place} is {one_line(as_json(value), 120)}, which is not a number"
    return None


def describe(conditions: Conditions) -> str:
    return ", ".join(f"{place} is {_describe(matcher)}" for place, matcher in conditions.items())


def implies(new: Conditions, old: Conditions) -> bool:
    """Whether all data that meets the new conditions also meets the old ones."""
    return all(place in new and _matcher_implies(new[place], matcher) for place, matcher in old.items())


def _matcher_implies(new: dict[str, Any], old: dict[str, Any]) -> bool:
    choices = [new["equals"]] if "equals" in new else new.get("one_of")
    for name, operand in old.items():
        if name in new and as_json(new[name]) == as_json(operand):
            continue
        narrower = [new[name]] if name in ("min", "max") and name in new else None
        if not any(values and all(_holds(name, operand, it) for it in values) for values in (choices, narrower)):
            return False
    return True


def _values_at(place: str, data: Any) -> list[Any]:
    """A place is a key, keys joined by dots, or a JSONPath. A path with a wildcard gives several values."""
    if place == "$" or (isinstance(data, dict) and place in data):
        return [data if place == "$" else data[place]]
    path = _json_path(place if place.startswith("$") else f"$.{place}") if _is_path(place) else None
    return list(path.findall(data)) if path and isinstance(data, dict | list) else []


def _is_missing_in_an_item(place: str, data: Any) -> bool:
    found = _BELOW_WILDCARD.fullmatch(place)
    return bool(found and any(not _values_at(found[2], item) for item in _values_at(found[1], data)))


def _is_path(place: str) -> bool:
    return place.startswith("$") or bool(_DOTTED.fullmatch(place))


@cache
def _json_path(path: str) -> "JSONPath | CompoundJSONPath | None":
    import jsonpath

    try:
        return jsonpath.compile(path)
    except jsonpath.JSONPathError:
        return None


def _holds(name: str, operand: Any, value: Any) -> bool:
    match name:
        case "equals":
            return matches(operand, value) and matches(value, operand)
        case "one_of":
            return any(_holds("equals", choice, value) for choice in operand)
        case "contains" if isinstance(value, str):
            return as_text(operand).casefold() in value.casefold()
        case "contains":
            return any(matches(operand, item) for item in (value if isinstance(value, list) else [value]))
        case "regex":
            return value is not None and search(as_text(operand), as_text(value))
        case "absent":
            return bool(operand == (value is None))
    number, bound = as_number(value), as_number(operand)
    return number is not None and bound is not None and (number >= bound if name == "min" else number <= bound)


def _describe(matcher: dict[str, Any]) -> str:
    parts = [_WORDS[name] + one_line(as_json(operand), 120) for name, operand in matcher.items() if name != "absent"]
    return " and ".join(parts) or ("absent" if matcher["absent"] else "present")
