"""Reads one Rasa test file into cases."""

from dataclasses import replace
from typing import Any

from gate.cases.formats.rasa.schema import TestCase, TestFile
from gate.cases.formats.rasa.shared import SharedDefinitions, fixtures_of, metadata_of, stub_key, stubs_of
from gate.cases.formats.rasa.steps import CHECK_STEPS, StepReader
from gate.cases.formats.rasa.variables import expand, unset_in
from gate.cases.source import Source
from gate.config.validation import Path, validate
from gate.config.yaml_tree import locate
from gate.core.case import Case
from gate.core.errors import InputError, Problem, raise_any
from gate.core.events import dig, items
from gate.core.text import did_you_mean

_STEP_HINT = 'it is a step, so list it under "steps"'
_CASE_HINTS = dict.fromkeys(("user", *CHECK_STEPS), _STEP_HINT) | {
    "assertions": 'it belongs under a "user" step',
    "stub_custom_actions": 'it belongs beside "test_cases"; write case_name::action for one case',
    "name": 'a Rasa case is named by "test_case"',
}


def read(document: Any, source: Source) -> list[Case]:
    _refuse_understanding_tests(document, source)
    reader = _TestFileReader(expand(document, source.context.env), source)
    cases = []
    problems: list[Problem] = []
    for index in range(len(reader.file.test_cases)):
        try:
            cases.append(reader.case(("test_cases", index)))
        except InputError as error:
            problems += error.problems
    raise_any(problems)
    return cases


def _refuse_understanding_tests(document: Any, source: Source) -> None:
    """Dialogue-understanding tests also use the key `test_cases`. One message refuses the whole file."""
    for number, case in enumerate(items(document["test_cases"])):
        for index, step in enumerate(items(dig(case, "steps"))):
            if isinstance(step, dict) and "commands" in step:
                cause = '"commands" makes this a dialogue-understanding test, which gate does not run'
                remedy = 'leave the file out with an entry "!path" under `cases` in gate.yaml'
                raise source.refuse(document, ("test_cases", number, "steps", index, "commands"), cause, remedy)


class _TestFileReader:
    def __init__(self, document: Any, source: Source) -> None:
        self._document = document
        self._source = source
        self._shared: SharedDefinitions = source.context.shared.setdefault("rasa", SharedDefinitions(source.context))
        self.file = validate(TestFile, document, source.shown)
        self._inherited = self._shared.inherited(source.path.parent)
        self._fixtures = self._inherited.fixtures | fixtures_of(self.file.fixtures, document, source.shown)
        self._ranks = {name: rank for rank, name in enumerate(self._fixtures)}
        self._own_metadata = metadata_of(self.file)
        self._stubs = stubs_of(self.file)

    def case(self, path: Path) -> Case:
        source = self._source
        raw = validate(TestCase, self._document, source.shown, path, _CASE_HINTS)
        name = raw.test_case.strip()
        other_stubs, stub_files = self._shared.stubs_from_other_files.get(stub_key(name), ({}, ()))
        files = [*self._inherited.files, *stub_files]

        def metadata(key: str, at: Path) -> dict[str, Any]:
            if key in self._shared.metadata:
                values, file = self._shared.metadata[key]
                files.append(file)
                return values
            if key in self._own_metadata:
                return self._own_metadata[key]
            remedy = did_you_mean(key, self._shared.metadata, 'define it under "metadata" in a test file of this run')
            raise source.refuse(self._document, at, f'the metadata "{key}" is not defined', remedy)

        turns, checks = StepReader(self._document, source, metadata).read(raw.steps, (*path, "steps"))
        setup = {
            "fixtures": self._slots(raw.fixtures, (*path, "fixtures")),
            "stubs": self._stubs.get(None, {}) | other_stubs | self._stubs.get(stub_key(name), {}),
        }
        case = Case(
            name=name,
            file=source.file,
            line=locate(self._document, path)[0],
            format="rasa",
            metadata=metadata(raw.metadata, (*path, "metadata")) if raw.metadata else {},
            depends_on=tuple(file for file in dict.fromkeys(files) if file != source.file),
            turns=turns,
            checks=checks,
            setup={key: part for key, part in setup.items() if part},
        )
        if not case.tests_something:
            remedy = "add a step such as `- utter: name`, or an assertion"
            raise source.refuse(self._document, path, f'the case "{name}" tests nothing', remedy)
        return replace(case, unset=unset) if (unset := self._unset(case)) else case

    def _slots(self, names: list[str], path: Path) -> list[dict[str, Any]]:
        """The slots that these fixtures set, in the order in which the fixtures are defined."""
        for index, name in enumerate(names):
            if name not in self._fixtures:
                remedy = did_you_mean(
                    name, self._fixtures, 'define it under "fixtures", here or in a conftest.yml above'
                )
                raise self._source.refuse(
                    self._document, (*path, index), f'the fixture "{name}" is not defined', remedy
                )
        return [
            {"name": slot, "value": value}
            for name in sorted(set(names), key=self._ranks.__getitem__)
            for slot, value in self._fixtures[name].items()
        ]

    def _unset(self, case: Case) -> tuple[Problem, ...]:
        env = self._source.context.env
        if all(value.strip("\r\n") for value in env.values()):
            return ()
        remedy = "export it, or map it under `env:` in the workflow (forks and Dependabot get no secrets)"
        return tuple(
            Problem(f"the variable {name} is not set", remedy, self._source.shown, case.line)
            for name in unset_in(repr((case.turns, case.checks, case.metadata, case.setup)), env)
        )
