"""JSON Schemas of gate.yaml, case files and test-suite.yaml, made from the models that read them."""

import contextlib
import inspect
from collections.abc import Callable
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from gate.agents.registry import AGENT_TYPES
from gate.cases.discovery import SuiteFile
from gate.cases.formats.native import NESTABLE, NativeCase
from gate.checks.table import CHECKS, check_class
from gate.config.models import ModelSettings
from gate.config.settings import Settings
from gate.config.validation import Model
from gate.config.yaml_tree import Plain

Schema = dict[str, Any]

_REFUSED = object()
_TEXT = {"type": ["string", "number", "boolean"]}  # our reader keeps `012` and `true` as typed
_NUMERAL = {"type": "string", "pattern": r"^\s*[-+]?[0-9_.]+([eE][-+]?[0-9]+)?\s*$"}
_VARIABLE = {"type": "string", "pattern": r"\$\{[A-Za-z_]"}
_PLACEHOLDER = {"type": "string", "pattern": r"^\{\{.+\}\}$"}  # a row of `for_each` may fill in a number
_FLAGS = [form(word) for word in ("yes", "no", "on", "off", "true", "false") for form in (str, str.title, str.upper)]
# Other schemas may refer to a definition by its released name, which differs from the class's name for these.
_RELEASED_NAMES = {
    "SemanticOptions": "Semantic",
    "RelevantOptions": "gate__cases__judged_checks__Relevant",
    "GroundedOptions": "gate__cases__judged_checks__Grounded",
    "RelevantResponse": "gate__cases__event_checks__Relevant",
    "GroundedResponse": "gate__cases__event_checks__Grounded",
}


class FileKind(StrEnum):
    CONFIG = "config"
    CASE = "case"
    SUITE = "suite"


def schema_of(kind: FileKind | None = None) -> Schema:
    """Without a kind, one schema that tells the three kinds of file apart by their keys."""
    makers = {FileKind.CONFIG: _config, FileKind.CASE: _case, FileKind.SUITE: _suite}
    definitions: Schema = {}
    for each in [kind] if kind else FileKind:
        root, found = makers[each]()
        definitions |= found | {str(each): root}
    conversation = {"anyOf": [{"required": [key]} for key in ("cases", "test_cases", "turns", "script", "expect")]}
    any_file = _branch(
        {"type": "object", "required": ["agent"]}, _ref("config"), _branch(conversation, _ref("case"), _ref("suite"))
    )
    root = definitions.pop(kind) if kind else {"title": "A file of gate", **any_file}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **root, "$defs": definitions}


def _config() -> tuple[Schema, Schema]:
    found = _definitions(_SchemaWithVariables, Settings, ModelSettings, *AGENT_TYPES.values())
    agents = {name: model.__name__ for name, model in AGENT_TYPES.items()}
    kinds = {"type": {"anyOf": [{"enum": list(agents)}, _VARIABLE]}}
    every_key = {key: part for model in agents.values() for key, part in found[model]["properties"].items()}
    # These override another block, so any of their keys may be left out.
    found["AgentChanges"] = {"type": "object", "properties": every_key | kinds, "additionalProperties": False}
    found["ModelSettings"].pop("required")
    found["BaselineSettings"]["properties"]["agent"] = _or_null(_ref("AgentChanges"))
    root = found.pop("Settings")
    root["properties"] |= {
        "agent": {
            "type": "object",
            "required": ["type"],
            "properties": kinds,
            "allOf": [
                {"if": {"required": ["type"], "properties": {"type": {"const": name}}}, "then": _ref(model)}
                for name, model in agents.items()
            ],
        },
        "targets": {"type": ["object", "null"], "additionalProperties": _ref("AgentChanges")},
        **dict.fromkeys(("judge", "simulator"), _or_null(_ref("ModelSettings"))),
    }
    return root | {"title": "gate.yaml", "description": "The settings of gate."}, found


def _case() -> tuple[Schema, Schema]:
    # A field cannot be named `json`, which is a method of pydantic's models.
    fields: dict[str, Any] = {f"{kind}_": (check_class(kind).shape, Field(None, alias=kind)) for kind in CHECKS}
    checks = create_model("Checks", __config__=ConfigDict(extra="forbid"), **fields)
    found = _definitions(_SchemaWithPlaceholders, NativeCase, checks)
    found["Checks"]["minProperties"] = 1
    expect = {"anyOf": [_ref("Checks"), {"type": "array", "items": _ref("Checks"), "minItems": 1}]}
    for owner in ("NativeCase", "NativeTurn"):
        found[owner]["properties"]["expect"] = expect
    for key in NESTABLE:
        own = found["NativeCase"]["properties"][key]
        found[key] = {"anyOf": [own, {"type": "array", "items": _ref(key)}]}
        found["NativeCase"]["properties"][key] = _ref(key)
    found["NativeCase"]["patternProperties"] = {"^x-": True}
    found["NativeCase"]["anyOf"] = [{"required": ["turns"]}, {"required": ["script"]}]
    several = {"type": "array", "items": _ref("NativeCase") | {"required": ["name"]}, "minItems": 1}
    listed = {
        "properties": {"cases": several, "$schema": {"type": "string"}},
        "patternProperties": {"^x-": True},
        "additionalProperties": False,
    }
    native = _branch({"type": "array"}, several, _branch({"required": ["cases"]}, listed, _ref("NativeCase")))
    rasa = {"type": "object", "required": ["test_cases"]}  # Rasa's format has a schema of its own
    return {"title": "A case file of gate", "type": ["object", "array"], **_branch(rasa, {}, native)}, found


def _suite() -> tuple[Schema, Schema]:
    found = _definitions(_LenientSchema, SuiteFile)
    return found.pop("SuiteFile") | {"title": "test-suite.yaml", "type": ["object", "null"]}, found


def _definitions(generator: type[GenerateJsonSchema], *models: type[BaseModel]) -> Schema:
    _, schema = models_json_schema([(model, "validation") for model in models], schema_generator=generator)
    return dict(schema["$defs"])


class _LenientSchema(GenerateJsonSchema):
    """Widens pydantic's schemas to the short forms that our readers take."""

    anywhere: tuple[Schema, ...] = ()  # forms that are allowed in place of any number, flag or choice

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def normalize_name(self, name: str) -> str:
        return _RELEASED_NAMES.get(name) or super().normalize_name(name)

    def sort(self, value: Schema, parent_key: str | None = None) -> Schema:
        return value

    def str_schema(self, schema: Any) -> Schema:
        return super().str_schema(schema) | _TEXT

    def int_schema(self, schema: Any) -> Schema:
        return _either(super().int_schema(schema), _NUMERAL, *self.anywhere)

    def float_schema(self, schema: Any) -> Schema:
        return _either(super().float_schema(schema), _NUMERAL, *self.anywhere)

    def bool_schema(self, schema: Any) -> Schema:
        return _either(super().bool_schema(schema), {"enum": [*_FLAGS, 0, 1]}, *self.anywhere)

    def literal_schema(self, schema: Any) -> Schema:
        return _either(super().literal_schema(schema), *self.anywhere)

    def model_schema(self, schema: Any) -> Schema:
        found = super().model_schema(schema)
        model = schema["cls"]
        if released := _RELEASED_NAMES.get(model.__name__):
            found["title"] = released.rpartition("__")[2]
        for key, part in found.get("properties", {}).items():
            if part.get("default", 0) is None:
                del part["default"]
            if issubclass(model, Model) and (key not in found.get("required", ()) or key in model.verbatim):
                found["properties"][key] = _or_null(part)  # a key with no value counts as absent
        return found

    def function_before_schema(self, schema: Any) -> Schema:
        """Calls the validator with samples to learn which short forms it accepts, so that the schema matches it."""
        full = super().function_before_schema(schema)
        expand = schema["function"]["function"]
        if inspect.ismethod(expand) or schema["function"]["type"] != "no-info":
            return full
        if _try(expand, {}) == [{}]:
            return _either(full.get("items", {}) and {"not": {"type": "array"}, **full["items"]}, full)
        forms = [full]
        if isinstance(_try(expand, "x"), dict | list):
            forms.append(_TEXT)
        elif isinstance(_try(expand, Plain("true")), dict):
            forms += [{"const": True}, *self.anywhere]
            forms += [{"const": False}] if _try(expand, Plain("false")) is None else []
        elif _try(expand, "X") == "x":
            forms.append({"enum": [form(word) for word in full.get("enum", ()) for form in (str.title, str.upper)]})
        if isinstance(words := _try(expand, ["x", "y"]), dict | str) and words != str(["x", "y"]):
            forms.append({"type": "array", "items": _TEXT})
        if _try(expand, Plain("")) == {}:
            forms.append({"type": "null"})
        return _either(*forms)


class _SchemaWithVariables(_LenientSchema):
    anywhere = (_VARIABLE,)


class _SchemaWithPlaceholders(_LenientSchema):
    def int_schema(self, schema: Any) -> Schema:
        return _either(super().int_schema(schema), _PLACEHOLDER)

    def float_schema(self, schema: Any) -> Schema:
        return _either(super().float_schema(schema), _PLACEHOLDER)


def _try(expand: Callable[[Any], Any], value: Any) -> Any:
    with contextlib.suppress(ValueError):
        return expand(value)
    return _REFUSED


def _either(*forms: Schema) -> Schema:
    flat = [inner for form in forms for inner in (form["anyOf"] if form.keys() == {"anyOf"} else [form])]
    distinct = [form for at, form in enumerate(flat) if form not in flat[:at]]
    return dict(distinct[0]) if len(distinct) == 1 else {"anyOf": distinct}


def _or_null(schema: Schema) -> Schema:
    notes = {key: schema[key] for key in ("description", "default") if key in schema}
    rest = {key: part for key, part in schema.items() if key not in notes}
    return notes | (_either(rest, {"type": "null"}) if rest else {})


def _branch(test: Schema, then: Schema, otherwise: Schema) -> Schema:
    return {"if": test, "then": then, "else": otherwise}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}
