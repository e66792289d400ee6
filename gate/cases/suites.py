"""Reads test-suite.yaml, which names a folder's suite and gives defaults to its cases."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from gate.cases.source import ReadContext
from gate.config.settings import Globs
from gate.config.text_file import read_text
from gate.config.validation import Many, Model, Text, validate
from gate.config.yaml_tree import parse

SUITE_FILES = ("test-suite.yaml", "test-suite.yml")


class SuiteFile(Model):
    name: Text | None = None
    description: str = ""
    id: str | None = None
    tags: Many[Text] | None = None
    watch: Globs | None = None
    critical: bool | None = None


@dataclass(frozen=True, slots=True)
class Suite:
    name: str = ""
    tags: tuple[str, ...] = ()
    watch: tuple[str, ...] | None = None
    critical: bool = False
    files: tuple[str, ...] = ()


class Suites:
    """A folder inherits from the suite files above it: tags add up, and for other keys the nearest file wins."""

    def __init__(self, context: ReadContext) -> None:
        self._context = context
        self._known: dict[Path, Suite] = {}

    def of(self, folder: Path) -> Suite:
        if folder not in self._known:
            inside = folder != self._context.root and folder.is_relative_to(self._context.root)
            self._known[folder] = self._read(folder, self.of(folder.parent) if inside else Suite())
        return self._known[folder]

    def _read(self, folder: Path, above: Suite) -> Suite:
        path = next((folder / name for name in SUITE_FILES if (folder / name).is_file()), None)
        if path is None:
            return above
        shown = os.path.relpath(path)
        own = validate(SuiteFile, parse(read_text(path, shown), shown) or {}, shown)
        return replace(
            above,
            name=own.name or folder.name,
            tags=(*above.tags, *(own.tags or ())),
            watch=above.watch if own.watch is None else tuple(own.watch),
            critical=above.critical if own.critical is None else own.critical,
            files=(*above.files, Path(os.path.relpath(path, self._context.folder)).as_posix()),
        )
