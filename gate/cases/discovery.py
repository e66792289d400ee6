"""Finds the case files and datasets, reads them all, and gives each case its id and its suite."""

import glob
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from gate.cases.datasets import datasets_among, read_dataset
from gate.cases.filtering import paths_among
from gate.cases.formats.detect import SUFFIXES, if_skipped, read_file
from gate.cases.named_files import read_hooks, with_named_files
from gate.cases.source import ReadContext, Source, collecting, some_of
from gate.config.columns import ColumnNames, Columns
from gate.config.loader import NAMES, Config
from gate.config.settings import Globs
from gate.config.text_file import read_text
from gate.config.validation import Many, Model, Text, validate
from gate.config.yaml_tree import parse
from gate.core.case import Case
from gate.core.errors import InputError, Problem, raise_any
from gate.core.files import HISTORY_FOLDER
from gate.core.limits import MAX_CASES
from gate.core.managed import DATASET_PREFIX, Dataset
from gate.core.run import RUN_FILES
from gate.core.text import count, one_line

GetDataset = Callable[[str], Dataset]

SUITE_FILES = ("test-suite.yaml", "test-suite.yml")
_NOT_CASES = frozenset({*SUITE_FILES, *NAMES, "conftest.yml", "conftest.yaml"})
_NOT_CASE_FOLDERS = frozenset({"node_modules", "__pycache__", "venv"})


class SuiteFile(Model):
    name: Text | None = None
    description: str = ""
    id: str | None = None
    tags: Many[Text] | None = None
    watch: Globs | None = None
    critical: bool | None = None
    columns: Columns | None = None


@dataclass(frozen=True, slots=True)
class Suite:
    """What test-suite.yaml files say about a folder: the name of its suite, and defaults for its cases."""

    name: str = ""
    tags: tuple[str, ...] = ()
    watch: tuple[str, ...] | None = None
    critical: bool = False
    files: tuple[str, ...] = ()
    columns: ColumnNames = field(default_factory=ColumnNames)


class Suites:
    """A folder inherits from the suite files above it: tags add up, and for other keys the nearest file wins."""

    def __init__(self, context: ReadContext) -> None:
        self._context = context
        self._known: dict[Path, Suite] = {}

    def of(self, folder: Path) -> Suite:
        if folder not in self._known:
            inside = folder != self._context.root and folder.is_relative_to(self._context.root)
            self._known[folder] = self._read(
                folder, self.of(folder.parent) if inside else Suite(columns=self._context.columns)
            )
        return self._known[folder]

    def _read(self, folder: Path, above: Suite) -> Suite:
        path = next((folder / name for name in SUITE_FILES if (folder / name).is_file()), None)
        if path is None:
            return above
        shown = os.path.relpath(path)
        text = read_text(path, shown, self._context.warnings.append)
        own = validate(SuiteFile, parse(text, shown) or {}, shown)
        return Suite(
            name=own.name or folder.name,
            tags=(*above.tags, *(own.tags or ())),
            watch=above.watch if own.watch is None else tuple(own.watch),
            critical=above.critical if own.critical is None else own.critical,
            columns=above.columns.with_setting(own.columns),
            files=(*above.files, self._context.relative(path)),
        )


@dataclass(slots=True)
class LoadedCases:
    cases: list[Case] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)  # about whole files; each case holds its own

    def require(self) -> list[Case]:
        raise_any(self.problems)
        return self.cases


def project_cases(
    config: Config,
    root: Path,
    folder: Path | None = None,
    words: Sequence[str] = (),
    get_dataset: GetDataset | None = None,
) -> LoadedCases:
    """Reads the cases that gate.yaml lists, and those in the places that `words` name.

    Give `folder` to read from another checkout. Without `get_dataset`, only files are read.
    """
    folder = folder or config.folder
    settings = config.settings
    files: dict[Path, None] = {}
    missing = []
    for entry in settings.case_paths:
        if entry.startswith("!"):
            for path in _expand(entry[1:], folder) or ():
                files.pop(path, None)
        elif (paths := _expand(entry, folder)) is not None:
            files |= dict.fromkeys(paths)
        else:
            missing.append(config.problem(("cases",), f'"{entry}" matches no file', "create it, or correct `cases`"))
    extra = paths_among(words, config.folder)
    files |= dict.fromkeys(case_files(extra))
    found = cases_in(list(files), config, root, folder)
    if not (extra or datasets_among(words)) or "cases" in settings.model_fields_set:
        found.problems[:0] = missing
    if get_dataset:
        for name in datasets_among([*settings.cases, *words]):
            context = replace(read_context([], config, root, folder), warnings=[])  # `found` has those of the config
            _add_dataset(found, partial(get_dataset, name), config, context)
    return found


def _add_dataset(found: LoadedCases, get: Callable[[], Dataset], config: Config, context: ReadContext) -> None:
    with collecting(found.problems):
        context.hooks = read_hooks(config, context)
        try:
            dataset = get()
        except InputError as error:
            raise error.at(config.file, config.problem(("cases",), "", "").line) from error
        cases = read_dataset(dataset, context)
        found.cases += _without_skipped(cases, context)
    found.warnings += context.warnings
    found.guesses += context.guesses


def cases_in(files: Sequence[Path], config: Config | None, root: Path, folder: Path) -> LoadedCases:
    context = read_context(files, config, root, folder)
    problems: list[Problem] = []
    with collecting(problems):
        context.hooks = read_hooks(config, context) if config else context.hooks
    found = read_cases(context)
    found.problems[:0] = problems
    return found


def read_context(files: Sequence[Path], config: Config | None, root: Path, folder: Path) -> ReadContext:
    if config is None:
        return ReadContext(folder, root, files=list(files))
    env = {name: config.env.get(name, "") for name in config.settings.rasa.env}
    files = [file for file in files if not config.owns(file, folder)]
    columns = ColumnNames().with_setting(config.settings.columns)
    return ReadContext(folder, root, env, files, config.redactor.text, columns=columns, warnings=list(config.warnings))


def case_files(paths: Iterable[Path]) -> list[Path]:
    """The files named, and the case files inside the folders named."""
    found = (file for path in paths for file in (_walk(path) if path.is_dir() else [path]))
    return list(dict.fromkeys(Path(os.path.abspath(file)) for file in found if file.name not in _NOT_CASES))


def read_cases(context: ReadContext) -> LoadedCases:
    """Goes on after a broken file, so that all problems are reported at once."""
    suites = Suites(context)
    by_file: dict[Path, LoadedCases] = {}
    total = 0
    for path in context.files:
        if path not in context.named_files:
            by_file[path] = own = _read_one(path, context, suites)
            if (total := total + len(own.cases)) > MAX_CASES:
                cause = f"passes the limit of {MAX_CASES:,} cases"
                own.problems.append(Problem(cause, "list fewer", os.path.relpath(path)))
                break
    found = LoadedCases(warnings=context.warnings)
    for path, own in by_file.items():
        if path not in context.named_files:  # it may have been read before the case that names it
            found.cases += own.cases
            found.problems += own.problems
            found.warnings += own.warnings
            found.guesses += own.guesses
    found.cases = _without_skipped(found.cases, context)
    return found


def _without_skipped(cases: list[Case], context: ReadContext) -> list[Case]:
    """Switches off the cases that expect nothing, with a warning."""
    if not (skipped := [case for case in cases if case.skipped and case.enabled]):
        return cases
    context.warnings.append(_skipped_warning(skipped, context))
    return [replace(case, enabled=False) if case.skipped else case for case in cases]


def _skipped_warning(cases: list[Case], context: ReadContext) -> str:
    nouns, remedies = zip(*dict.fromkeys(if_skipped(case.format) for case in cases), strict=True)
    noun, remedy = "case" if "case" in nouns else "row", "; ".join(remedies)
    return (
        f"{count(len(cases), f'{noun} expects nothing and is', f'{noun}s expect nothing and are')} skipped:"
        f" {some_of([_row_name(case, context) for case in cases])}."
        f" {remedy[0].upper()}{remedy[1:]}{', or set `enabled` to no' * (noun == 'row')}; `gate list` shows them all"
    )


def _read_one(path: Path, context: ReadContext, suites: Suites) -> LoadedCases:
    own = LoadedCases()
    file_context = replace(context, warnings=own.warnings, guesses=own.guesses)
    suite = Suite(columns=context.columns)
    with collecting(own.problems):
        suite = suites.of(path.parent)
    source = Source(path, context.relative(path), os.path.relpath(path), file_context, suite.columns)
    with collecting(own.problems):
        own.cases = _with_id_and_suite(with_named_files(read_file(source), source), source, suite)
    return own


def _row_name(case: Case, context: ReadContext) -> str:
    place = (
        case.id
        if case.file.startswith(DATASET_PREFIX)
        else f"{os.path.relpath(context.folder / case.file)}:{case.line}"
    )
    return f'{place} "{one_line(context.mask(case.name), 40)}"'


def _with_id_and_suite(cases: list[Case], source: Source, suite: Suite) -> list[Case]:
    remedy = "give it `expect`, `rubric` or `criteria`"
    raise_any(
        Problem(f'the case "{case.name}" tests nothing', remedy, source.shown, case.line)
        for case in cases
        if not (case.tests_something or case.load or case.skipped)
    )
    target = os.path.realpath(source.path)
    linked = [os.path.relpath(target, source.context.folder)] if target != str(source.path) else []
    return [
        replace(
            case,
            id=f"{source.file}::{name}",
            hooks=source.context.hooks,
            suite=suite.name or source.path.parent.name,
            tags=tuple(dict.fromkeys((*case.tags, *suite.tags))),
            watch=suite.watch if case.watch is None else case.watch,
            critical=suite.critical if case.critical is None else case.critical,
            depends_on=(*case.depends_on, *suite.files, *linked),
        )
        for case, name in zip(cases, _unique(source.context.mask(case.name) for case in cases), strict=True)
    ]


def _unique(names: Iterable[str]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    taken: set[str] = set()
    for name in names:
        unique = name
        while unique in taken:
            seen[name] += 1
            unique = f"{name}#{seen[name] + 1}"
        taken.add(unique)
        yield unique


def _expand(entry: str, folder: Path) -> list[Path] | None:
    if (folder / entry).exists():
        return case_files([folder / entry])
    paths = [folder / match for match in sorted(glob.glob(entry, root_dir=folder, recursive=True))]
    named_outright = not entry.endswith("*")
    return case_files(path for path in paths if named_outright or path.is_dir() or _is_case_file(path.name)) or None


def _walk(folder: Path) -> Iterator[Path]:
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen or HISTORY_FOLDER.fullmatch(os.path.basename(parent)):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _NOT_CASE_FOLDERS)
        if "trials.jsonl" in files and "run.json" in files:  # a run's reports
            files = [name for name in files if name not in RUN_FILES]
        yield from (Path(parent, name) for name in sorted(files) if _is_case_file(name))


def _is_case_file(name: str) -> bool:
    # Excel leaves ~$ lock files, and the watsonx ADK keeps agent definitions beside its cases.
    ignored = name.startswith((".", "~$")) or name.endswith("agent.json")
    return not ignored and Path(name).suffix.lower() in SUFFIXES
