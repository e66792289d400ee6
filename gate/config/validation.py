"""Validates a YAML tree against a pydantic model, and reports each problem with its position and a remedy."""

import re
import shlex
import typing
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from gate.config.yaml_tree import is_null, problem_at, typed
from gate.core.errors import InputError, Problem
from gate.core.text import did_you_mean, one_line

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)
Path = Sequence[str | int]


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _url(url: str) -> str:
    if not url.startswith(("http://", "https://", "${")):
        raise ValueError("this is not a web address; start it with http:// or https://")
    return url


def _regular_expression(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"this is not a regular expression ({error}); correct it") from error
    return pattern


def names_in_module(reference: str) -> bool:
    return all(reference.rpartition(":")[::2]) or "${" in reference


def _function_name(reference: str) -> str:
    if not names_in_module(reference):
        raise ValueError(f'"{one_line(reference, 80)}" does not name a function; write it as module:name')
    return reference


def _command(command: Any) -> Any:
    is_word_list = isinstance(command, list) and all(isinstance(word, str) for word in command)
    return shlex.join(command) if is_word_list else command


Many = Annotated[list[T], BeforeValidator(_as_list)]
"""A list, which may be written as a single value."""

Data = Annotated[Any, BeforeValidator(typed)]
DataMap = Annotated[dict[str, Any], BeforeValidator(typed)]
Text = Annotated[str, Field(min_length=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]
Url = Annotated[str, AfterValidator(_url)]
Pattern = Annotated[Text, AfterValidator(_regular_expression)]
FunctionName = Annotated[Text, AfterValidator(_function_name)]
Command = Annotated[Text, BeforeValidator(_command)]
"""A shell command, or a list of words that is quoted into one."""

_MESSAGES = {
    "string_type": ("must be text", 'quote it if it holds ": " or starts with { or ['),
    "dict_type": ("must be a mapping", "write `key: value` lines indented under it"),
    "model_type": ("must be a mapping", "write `key: value` lines indented under it"),
    "list_type": ("must be a list", 'start each item with "- "'),
    "string_too_short": ("is empty", "give it a value, or remove it"),
    "too_short": ("is empty", "give it a value, or remove it"),
}


class Model(BaseModel):
    """The base class of all that is read from a file.

    Unknown keys are errors. A key with no value counts as absent, unless it is listed in `verbatim`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)
    verbatim: ClassVar[frozenset[str]] = frozenset()

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = cls.__pydantic_fields__
        return {
            key: value for key, value in data.items() if not is_null(value) or key in cls.verbatim or key not in known
        }


def validate(model: type[M], node: Any, file: str, path: Path = (), hints: Mapping[str, str] | None = None) -> M:
    """Validates the part of `node` at `path`. `hints` has the remedies for keys that belong somewhere else."""
    try:
        return model.model_validate(_at(node, path))
    except ValidationError as error:
        raise InputError(*_problems(error, model, node, file, path, hints or {})) from error


def validate_as(kind: Any, node: Any, file: str, path: Path = ()) -> Any:
    """Like `validate`, for any type that pydantic knows."""
    try:
        return _type_adapter(kind).validate_python(_at(node, path))
    except ValidationError as error:
        raise InputError(*_problems(error, kind, node, file, path, {})) from error


@cache
def _type_adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _at(node: Any, path: Path) -> Any:
    for step in path:
        node = node[step]
    return node


def _problems(
    error: ValidationError, kind: Any, node: Any, file: str, path: Path, hints: Mapping[str, str]
) -> Iterator[Problem]:
    details = error.errors(include_url=False)
    unknown = {
        detail["loc"]: _unknown_key(detail, kind, hints) for detail in details if detail["type"] == "extra_forbidden"
    }
    for detail in details:
        where = (*path, *detail["loc"])
        name = next((step for step in reversed(where) if isinstance(step, str)), None)
        label = f'"{name}"' if name else "this"
        if detail["type"] == "extra_forbidden":
            cause, remedy = f"unknown key {label}", unknown[detail["loc"]]
        elif detail["type"] == "missing":
            if any(f"mean {label}?" in text and at[:-1] == detail["loc"][:-1] for at, text in unknown.items()):
                continue  # the key is misspelt, which is reported as an unknown key
            cause, remedy = f"{label} is missing", "add it"
        elif detail["type"] in _MESSAGES:
            cause, remedy = _MESSAGES[detail["type"]]
            cause = f"{label} {cause}"
        elif detail["type"] == "value_error":
            cause, _, remedy = detail["msg"].removeprefix("Value error, ").partition("; ")
        else:
            given = detail["input"]
            cause = f'{label} cannot be "{one_line(given, 60)}"' if isinstance(given, str) else f"{label} is wrong"
            remedy = detail["msg"].replace("Input should", "it should").split(", unable to")[0]
        yield problem_at(file, node, where, cause, remedy)


def _unknown_key(detail: ErrorDetails, kind: Any, hints: Mapping[str, str]) -> str:
    *parents, key = detail["loc"]
    if str(key) in hints:
        return hints[str(key)]
    model = _model_in(kind)
    for step in parents:
        if model and isinstance(step, str) and step in model.model_fields:
            model = _model_in(model.model_fields[step].annotation)
    if model is None:
        return "remove it"
    return did_you_mean(str(key), (field.alias or name for name, field in model.model_fields.items()))


def _model_in(kind: Any) -> type[BaseModel] | None:
    if isinstance(kind, type) and typing.get_origin(kind) is None and issubclass(kind, BaseModel):
        return kind
    return next(filter(None, map(_model_in, typing.get_args(kind))), None)
