"""The fixtures, metadata, stubs and variables that a Rasa case refers to, in its own file or in others."""

import contextlib
import copy
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from gate.cases.pasted import as_yaml
from gate.cases.source import ReadContext
from gate.config.text_file import read_text
from gate.config.validation import DataMap, Many, Model, validate
from gate.config.yaml_tree import Map, Plain, Seq, is_null, parse, parse_all, problem_at
from gate.core.errors import InputError, raise_any
from gate.core.json_data import dig

Slots = dict[str, Any]
Stubs = dict[str, dict[str, Any]]

_CONFTESTS = ("conftest.yml", "conftest.yaml")
_REFERENCE = re.compile(r"\$\{(\w+)\}")


def _with_iso_datetime(slots: dict[str, Any]) -> dict[str, Any]:
    if (moment := slots.get("mocked_datetime")) is None:
        return slots
    try:
        parsed = datetime.fromisoformat(str(moment))
    except ValueError:
        raise ValueError(f'"{moment}" is not a time; write mocked_datetime like 2026-01-05T09:30:00+01:00') from None
    return slots | {"mocked_datetime": (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).isoformat()}


def _if_null(empty: Any) -> BeforeValidator:
    return BeforeValidator(lambda value: empty if is_null(value) else value)


Fixtures = list[dict[str, Annotated[Many[Annotated[DataMap, AfterValidator(_with_iso_datetime)]], _if_null([])]]]


class Stub(Model):
    events: list[DataMap] = Field(default_factory=list)
    responses: list[DataMap] = Field(default_factory=list)


class TestFile(Model):
    test_cases: list[Any] = Field(default_factory=list)
    fixtures: Fixtures = Field(default_factory=list)
    metadata: list[dict[str, Annotated[DataMap, _if_null({})]]] = Field(default_factory=list)
    stub_custom_actions: dict[str, Annotated[Stub, _if_null({})]] = Field(default_factory=dict)


class Conftest(Model):
    fixtures: Fixtures = Field(default_factory=list)
    llm_judge: Any = None  # ignored, because gate.yaml names the judge
    llm_e2e_test_conversion: Any = None


@dataclass(frozen=True, slots=True)
class InheritedFixtures:
    fixtures: dict[str, Slots] = field(default_factory=dict)
    files: tuple[str, ...] = ()


def fixtures_of(listed: Fixtures, document: Any, shown: str) -> dict[str, Slots]:
    fixtures: dict[str, Slots] = {}
    problems = []
    for index, entry in enumerate(listed):
        for name, parts in entry.items():
            if name in fixtures:
                cause = f'the fixture "{name}" is defined twice in this file'
                problems.append(problem_at(shown, document, ("fixtures", index, name), cause, "rename or remove one"))
            fixtures[name] = {slot: value for part in parts for slot, value in part.items()}
    raise_any(problems)
    return fixtures


def metadata_of(file: TestFile) -> dict[str, dict[str, Any]]:
    return {name: values for entry in reversed(file.metadata) for name, values in entry.items()}


def stubs_of(file: TestFile) -> dict[str | None, Stubs]:
    """The file's stubs, by the `stub_key` of their case. Those for the whole file are under None."""
    stubs: dict[str | None, Stubs] = {}
    for name, stub in file.stub_custom_actions.items():
        case, _, action = name.rpartition("::")
        stubs.setdefault(stub_key(case) or None, {})[action] = stub.model_dump()
    return stubs


def stub_key(case_name: str) -> str:
    return case_name.replace(" ", "_")


class SharedDefinitions:
    def __init__(self, context: ReadContext) -> None:
        self._context = context
        self._folders: dict[Path, InheritedFixtures] = {}

    def inherited(self, folder: Path) -> InheritedFixtures:
        """The fixtures of the conftest files in this folder and above it. The nearest definition wins."""
        if folder not in self._folders:
            root = self._context.root
            top = folder in (root, folder.parent) or (not folder.is_relative_to(root) and (folder / ".git").exists())
            found = InheritedFixtures() if top else self.inherited(folder.parent)
            for path in (folder / name for name in _CONFTESTS if os.path.isfile(folder / name)):
                shown = os.path.relpath(path)
                text = read_text(path, shown, self._context.warnings.append)
                document = expand(parse(as_yaml(text), shown), self._context.env) or {}
                own = fixtures_of(validate(Conftest, document, shown).fixtures, document, shown)
                found = InheritedFixtures(found.fixtures | own, (*found.files, self._context.relative(path)))
            self._folders[folder] = found
        return self._folders[folder]

    @cached_property
    def metadata(self) -> dict[str, tuple[dict[str, Any], str]]:
        """Each name's first definition in the run, and the file that holds it."""
        found: dict[str, tuple[dict[str, Any], str]] = {}
        for name, file in self._files_with("metadata"):
            for key, values in metadata_of(file).items():
                found.setdefault(key, (values, name))
        return found

    @cached_property
    def stubs_from_other_files(self) -> dict[str, tuple[Stubs, tuple[str, ...]]]:
        """For each case, the stubs that other files define for it, and the names of those files."""
        found: dict[str, tuple[Stubs, tuple[str, ...]]] = {}
        for name, file in self._files_with("stub_custom_actions", "::"):
            own = {stub_key(str(dig(case, "test_case")).strip()) for case in file.test_cases}
            for case, stubs in stubs_of(file).items():
                if case is not None and case not in own:
                    before, files = found.get(case, ({}, ()))
                    found[case] = (before | stubs, (*files, name))
        return found

    def _files_with(self, *words: str) -> Iterator[tuple[str, TestFile]]:
        """The run's test files that contain these words. A broken file is skipped here and reported later."""
        for path in self._context.files:
            if path.suffix.lower() in (".yml", ".yaml"):
                with contextlib.suppress(InputError):
                    text = as_yaml(read_text(path, ""))
                    for document in parse_all(text, "") if all(word in text for word in ("test_cases", *words)) else ():
                        if isinstance(document, dict) and "test_cases" in document:
                            file = validate(TestFile, expand(document, self._context.env), "")
                            yield self._context.relative(path), file


def expand(node: Any, env: Mapping[str, str]) -> Any:
    """Expands ${NAME}. Only names that gate.yaml lists expand, as a pull request can edit the file.

    As in Rasa, only a value without quotes expands, and the result is text. An unset variable stays as typed.
    """
    if not env:
        return node
    if isinstance(node, Plain) and "${" in node:
        return _REFERENCE.sub(lambda found: env.get(found[1], "").strip("\r\n") or found[0], node)
    if isinstance(node, Seq):
        node = copy.copy(node)
        node[:] = [expand(item, env) for item in node]
    elif isinstance(node, Map):
        node = copy.copy(node)
        # A case's name is its id, which is shown unmasked and must be the same on every machine.
        node.update({key: expand(item, env) for key, item in node.items() if key != "test_case"})
    return node


def unset_in(text: str, env: Mapping[str, str]) -> list[str]:
    """The listed variables that are still in `text` because they have no value."""
    return [name for name in dict.fromkeys(_REFERENCE.findall(text)) if name in env and not env[name].strip("\r\n")]
