"""Finds and reads the files that cases name: schemas, rows for `for_each`, and the Python of checks and hooks."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.util import decode_source
from pathlib import Path

from gate.cases import pasted
from gate.cases.source import ReadContext, Source, read_each
from gate.config.loader import Config
from gate.config.text_file import read_bytes, read_text
from gate.config.yaml_tree import parse, typed
from gate.core.case import Case
from gate.core.check import Check
from gate.core.codec import digest
from gate.core.errors import InputError, refuse
from gate.core.text import one_line
from gate.core.user_code import Hooks, NamedFile, UserFunction


@dataclass(frozen=True, slots=True)
class NamedFiles:
    """The FileFinder for the case files in one folder."""

    context: ReadContext
    folder: Path

    def locate(self, name: str, beside: NamedFile | None = None) -> Path:
        """Also notes the file, so that it is not taken for a case file."""
        home = self.context.folder
        folders = [(home / beside.path).parent] if beside else [self.folder, home]
        if (path := _first_file([folder / name for folder in folders])) is None:
            start = beside.path if beside else "the case file or gate.yaml"
            raise refuse(f'there is no file "{one_line(name, 120)}"', f"write its path from the folder of {start}")
        self.context.named_files.add(path)
        return path

    def data_file(self, name: str, beside: NamedFile | None = None) -> NamedFile:
        return self._read_once(self.locate(name, beside), self._read_data)

    def function(self, reference: str) -> UserFunction:
        """A module is looked for where a `python` agent's is, and then beside the case file."""
        module, _, name = reference.rpartition(":")
        home, root = self.context.folder, self.context.root
        if module.endswith(".py"):
            path = self.locate(module)
        else:
            stem = module.replace(".", "/")
            folders = (home, home / "src", root, root / "src")
            files = [folder / file for folder in folders for file in (f"{stem}/__init__.py", f"{stem}.py")]
            if found := _first_file(files):
                return UserFunction(reference, self._read_once(found, self._read_python))
            if (found := _first_file([self.folder / f"{stem}.py"])) is None:
                return UserFunction(reference)
            path = found
        return UserFunction(f"{self.context.relative(path)}:{name}", self._read_once(path, self._read_python))

    def shown(self, file: NamedFile) -> str:
        return os.path.relpath(self.context.folder / file.path)

    def _read_once(self, path: Path, read: Callable[[Path, str], NamedFile]) -> NamedFile:
        known: dict[Path, NamedFile] = self.context.shared.setdefault(read.__name__, {})
        if path not in known:
            known[path] = read(path, os.path.relpath(path))
        return known[path]

    def _read_data(self, path: Path, shown: str) -> NamedFile:
        text = read_text(path, shown, self.context.warnings.append)
        tree = parse(pasted.as_yaml(pasted.unfenced(text)), shown)
        return NamedFile(self.context.relative(path), digest(typed(tree)), tree)

    def _read_python(self, path: Path, shown: str) -> NamedFile:
        try:
            text = decode_source(read_bytes(path, shown))
        except (SyntaxError, ValueError) as error:
            raise refuse("is in an encoding that Python cannot read", "save it as UTF-8", shown) from error
        return NamedFile(self.context.relative(path), digest(text), text)


def _first_file(paths: list[Path]) -> Path | None:
    return next((Path(os.path.abspath(path)) for path in paths if os.path.isfile(path)), None)


def read_hooks(config: Config, context: ReadContext) -> Hooks:
    functions = {}
    for name, reference in config.settings.hooks:
        if reference:
            place = config.problem(("hooks", name), "", "")
            try:
                function = NamedFiles(context, context.folder).function(reference)
            except InputError as error:
                raise error.at(config.file, place.line) from error
            functions[name] = replace(function, line=place.line or 0)
    return Hooks(**functions)


def with_named_files(cases: list[Case], source: Source) -> list[Case]:
    """The cases, with the files that their checks name read in."""
    files = NamedFiles(source.context, source.path.parent)

    def load(check: Check) -> Check:
        try:
            return check.with_files(files)
        except InputError as error:
            raise error.at(source.shown, check.line) from error

    def load_all(case: Case) -> Case:
        return case.map_checks(load) if any(check.names_files for _, check in case.all_checks()) else case

    return read_each(cases, load_all)
