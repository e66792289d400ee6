"""Checks on a reply that is JSON: conditions on its values, and a JSON Schema."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator, Field

from gate.checks import matchers
from gate.config.validation import Data
from gate.core.check import Check, Scope
from gate.core.errors import Problem
from gate.core.text import as_text, one_line, some_of
from gate.core.trial import CheckResult
from gate.core.user_code import FileFinder

if TYPE_CHECKING:  # jsonschema is slow to import
    from gate.checks.schemas import Schema

_FENCED = re.compile(r"```(?:json)?[ \t]*\r?\n(.*)\n[ \t]*```", re.DOTALL | re.IGNORECASE)


class JsonCheck(Check):
    """Looks at the last reply in its scope. That must be JSON and nothing else, apart from a code fence around it."""

    fills_data = True

    def run(self, scope: Scope) -> CheckResult:
        text = scope.replies[-1].text.strip() if scope.replies else ""
        fenced = _FENCED.fullmatch(text)
        try:
            data = json.loads(fenced[1] if fenced else text, parse_constant=_refuse_constant)
        except (ValueError, RecursionError) as error:
            return self.result(f"the reply is not JSON ({one_line(str(error), 100)})", self.expected, text)
        return self.result(some_of(list(self.faults(data)), 5, "; ", 300) or None, self.expected, text)

    @property
    def expected(self) -> str:
        raise NotImplementedError

    def faults(self, data: Any) -> Iterable[str]:
        raise NotImplementedError


def _refuse_constant(name: str) -> None:
    raise ValueError(f"JSON has no {name}")


class Json(JsonCheck):
    kind = "json"
    shape = matchers.ConditionsShape
    value: matchers.Conditions

    @property
    def expected(self) -> str:
        return f"JSON in which {matchers.describe(self.value)}"

    @property
    def unfilled(self) -> list[str]:
        return matchers.unfilled_bounds(*self.value.values())

    def problem(self) -> Problem | None:
        return matchers.conditions_problem(self.value)

    def faults(self, data: Any) -> Iterable[str]:
        return matchers.mismatches(self.value, data)

    def lost_in(self, others: Sequence[Self]) -> matchers.Conditions | None:
        def is_kept(place: str) -> bool:
            return any(matchers.implies(other.value, {place: self.value[place]}) for other in others)

        return {place: matcher for place, matcher in self.value.items() if not is_kept(place)} or None


def _schema_or_path(value: Any) -> Any:
    if not (value and isinstance(value, dict | str)):
        raise ValueError("this is no schema; give the path of a schema's file, or the schema, such as {type: object}")
    return value


@dataclass(frozen=True)
class JsonSchema(JsonCheck):
    """The value is the schema itself, or the path of its file."""

    schema: "Schema | None" = field(default=None, compare=False)

    kind = "json_schema"
    shape = Annotated[Data, AfterValidator(_schema_or_path), Field(json_schema_extra={"type": ["object", "string"]})]
    names_files = True

    @property
    def expected(self) -> str:
        return f"JSON that follows {one_line(as_text(self.value), 2000)}"

    def with_files(self, finder: FileFinder) -> Self:
        from gate.checks.schemas import load_schema

        schema = load_schema(self.value, finder)
        value = schema.files[0].path if isinstance(self.value, str) else self.value
        return replace(self, value=value, files=schema.files, schema=schema)

    def filled(self, variables: Mapping[str, Any]) -> Self:
        check = super().filled(variables)
        if self.schema is None or isinstance(self.value, str) or check.value == self.value:
            return check
        return replace(check, schema=self.schema.with_root(check.value))

    def faults(self, data: Any) -> Iterable[str]:
        assert self.schema
        return self.schema.faults(data)
