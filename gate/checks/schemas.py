"""Reads a user's JSON Schema with the files that it refers to, and validates data. It never uses the network."""

import difflib
import itertools
import json
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import quote, unquote, urldefrag, urljoin, urlsplit

from jsonschema import Draft7Validator, Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry, Specification
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from gate.checks.patterns import regex_problem
from gate.checks.schema_keywords import FORMATS, with_own_keywords
from gate.config.yaml_tree import problem_at, typed
from gate.core.errors import FaultKind, InputError, TrialError, refuse
from gate.core.text import as_json, one_line
from gate.core.user_code import FileFinder, NamedFile

_FOLDER = "file:///" + "folder/" * 8  # stands for the schema's folder, and is deep enough for references with ../
_MOST_FAULTS = 100
_IN_SOME_VERSION = Draft7Validator.VALIDATORS.keys() | Draft202012Validator.VALIDATORS.keys()


@dataclass(frozen=True)
class Schema:
    dialect: Any  # the library's validator class for the schema's version of the standard
    address: str
    documents: dict[str, Any]  # the schema and those that it refers to, by address
    files: tuple[NamedFile, ...]

    def faults(self, data: Any) -> list[str]:
        """Each way in which the data breaks the schema. Raises TrialError if that cannot be found out."""
        try:
            errors = list(itertools.islice(self._validator.iter_errors(data), _MOST_FAULTS))
        except RecursionError:
            cause = "the schema refers to itself without end, or the reply is nested too deeply"
            raise TrialError(FaultKind.CHECK, f"json_schema: {cause}") from None
        except Unresolvable as error:
            raise TrialError(FaultKind.CHECK, f"json_schema: {error.ref} is no part of the schema") from None
        return [_describe(best_match([error])) for error in errors]

    def with_root(self, root: dict[str, Any]) -> "Schema":
        return Schema(self.dialect, self.address, self.documents | {self.address: _without_dialect(root)}, self.files)

    @cached_property
    def _validator(self) -> Any:
        registry = _registry(self.dialect, self.documents)
        return with_own_keywords(self.dialect)({"$ref": self.address}, registry=registry, format_checker=FORMATS)


def load_schema(value: str | dict[str, Any], finder: FileFinder) -> Schema:
    """`value` is a schema or the path of one. Raises InputError for a schema that is wrong or could never fail."""
    if isinstance(value, str) and "://" in value:
        raise _not_fetched(value)
    file = finder.data_file(value) if isinstance(value, str) else None
    return _Loader(finder, file.content if file else value).load(file)


class _Loader:
    def __init__(self, finder: FileFinder, root: Any) -> None:
        self._finder, self._root = finder, root
        version = {"$schema": str(root.get("$schema"))} if isinstance(root, dict) else {}
        self._dialect = validators.validator_for(version, default=Draft202012Validator)
        self._documents: dict[str, Any] = {}
        self._files: list[NamedFile] = []

    def load(self, file: NamedFile | None) -> Schema:
        if not (isinstance(self._root, dict) and self._root.keys() & self._dialect.VALIDATORS.keys()):
            remedy = 'start it with "type" and "properties"; if it is wrapped in "schema", give only that part'
            raise self._refuse(file, self._root, (), "this schema demands nothing, so it could never fail", remedy)
        own_id = str(self._root.get("$id", ""))
        name = own_id if own_id.startswith("http") else quote(posixpath.basename(file.path if file else "inline"))
        address = urldefrag(urljoin(_FOLDER, name)).url
        self._add(address, self._root, file)
        return Schema(self._dialect, address, self._documents, tuple(self._files))

    def _add(self, address: str, tree: Any, file: NamedFile | None) -> None:
        data = typed(tree)
        if error := _error_in_schema(self._dialect, as_json(data)):
            cause = f"this is not a valid schema at {_describe(error)}"
            remedy = 'correct it, or name an older version of the standard in "$schema"'
            raise self._refuse(file, tree, tuple(error.absolute_path), cause, remedy)
        self._documents[address] = _without_dialect(data)
        self._files += [file] if file else []
        for base, part in _parts(_specification(self._dialect), address, tree):
            self._check_keywords(part, file)
            if "$ref" in part:
                try:
                    self._follow(base, part["$ref"], file)
                except InputError as fault:
                    if (problem := fault.problems[0]).file:
                        raise
                    raise self._refuse(file, part, ("$ref",), problem.cause, problem.remedy) from fault

    def _check_keywords(self, part: dict[str, Any], file: NamedFile | None) -> None:
        """The standard ignores a misspelt keyword, which would let every reply pass."""
        if typed(part.get("nullable")) is True:
            raise self._refuse(file, part, ("nullable",), 'JSON Schema has no "nullable"', 'add "null" to the "type"')
        for key in part.keys() - _known_keywords(self._dialect):
            if key in _IN_SOME_VERSION:
                cause = f'"{key}" belongs to another version of the standard, and would be ignored'
                raise self._refuse(file, part, (key,), cause, 'name that version in "$schema"')
            if not key.startswith("x-") and (near := difflib.get_close_matches(key, self._dialect.VALIDATORS, 1, 0.8)):
                raise self._refuse(file, part, (key,), f'unknown keyword "{key}"', f'did you mean "{near[0]}"?')
        for key in part.keys() & {"pattern", "patternProperties"}:
            for problem in filter(None, map(regex_problem, [part[key]] if key == "pattern" else part[key])):
                raise self._refuse(file, part, (key,), problem.cause, problem.remedy)

    def _follow(self, base: str, reference: str, file: NamedFile | None) -> None:
        target = base if reference.startswith("#") else urldefrag(urljoin(base, reference)).url
        if target not in self._documents and target not in _registry(self._dialect, self._documents):
            here, there = urlsplit(base), urlsplit(target)
            if urlsplit(reference).scheme or here.netloc != there.netloc:
                raise _not_fetched(reference)
            name = posixpath.relpath(unquote(there.path), posixpath.dirname(unquote(here.path)) or "/")
            found = self._finder.data_file(name, file)
            self._add(target, found.content, found)
        try:
            _registry(self._dialect, self._documents).resolver(base).lookup(reference)
        except Unresolvable:
            raise refuse(f'"{one_line(reference, 120)}" is no part of the schema', "correct the reference") from None

    def _refuse(self, file: NamedFile | None, node: Any, path: tuple[Any, ...], cause: str, remedy: str) -> InputError:
        if file is None:
            return refuse(cause, remedy)
        return InputError(problem_at(self._finder.shown(file), node, path, cause, remedy))


def _not_fetched(address: str) -> InputError:
    remedy = "save that schema in the repository, and refer to it by a relative path"
    return refuse(f'gate never fetches a schema, so it cannot use "{one_line(address, 120)}"', remedy)


def _parts(specification: Specification[Any], base: str, schema: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """The schema and each schema inside it, with the address from which its references start."""
    if isinstance(schema, dict):
        yield base, schema
        for inner in specification.subresources_of(schema):
            own_id = specification.id_of(inner) if isinstance(inner, dict) else None
            yield from _parts(specification, urljoin(base, own_id or ""), inner)


def _without_dialect(schema: Any) -> Any:
    """At "$schema" the library would change back to its own keywords, whose patterns have no time limit."""
    return {key: part for key, part in schema.items() if key != "$schema"} if isinstance(schema, dict) else schema


def _specification(dialect: Any) -> Specification[Any]:
    return specification_with(dialect.META_SCHEMA["$schema"])


def _registry(dialect: Any, documents: dict[str, Any]) -> Registry[Any]:
    resources = ((address, _specification(dialect).create_resource(data)) for address, data in documents.items())
    return Registry[Any]().with_resources(resources).crawl()


def _known_keywords(dialect: Any) -> set[str]:
    return {*dialect.VALIDATORS, "minContains", "maxContains", "exclusiveMinimum", "exclusiveMaximum"}


@lru_cache(256)
def _error_in_schema(dialect: Any, schema: str) -> ValidationError | None:
    """It takes JSON text, so that many cases with one schema have it checked once."""
    found: ValidationError | None = best_match(dialect(dialect.META_SCHEMA).iter_errors(json.loads(schema)))
    return found


def _describe(error: ValidationError) -> str:
    """The library's message starts with the whole value, which may be long enough to hide the rest."""
    value = repr(error.instance)
    return f"{error.json_path}: {error.message.replace(value, one_line(as_json(error.instance), 120), 1)}"
