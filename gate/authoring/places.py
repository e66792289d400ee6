"""Where in a project new cases belong, and how the user can run them from there."""

import difflib
import itertools
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from gate.authoring.writing import create_new, file_stem, refuse_unwritable, to_yaml, without_empty
from gate.cases.discovery import SUITE_FILES, Suites, project_cases
from gate.cases.formats.detect import SUFFIXES
from gate.cases.source import ReadContext
from gate.config.loader import Config
from gate.core.errors import refuse
from gate.core.secrets import Redactor
from gate.reports.shell import Shell


def cases_folder(config: Config | None) -> Path:
    """The first folder that `cases` lists, or that one of its patterns starts in."""
    if config is None:
        return Path.cwd() / "cases"
    return next(iter(_folders(config)), config.folder / "cases")


def suite_folders(config: Config | None) -> dict[str, Path]:
    """The folders under `cases`, by the name of their suite."""
    found: dict[str, Path] = {}
    for top in _folders(config) if config else [cases_folder(None)]:
        for parent, folders, files in os.walk(top):
            folders[:] = sorted(name for name in folders if not name.startswith((".", "__")) and name != "node_modules")
            folder = Path(parent)
            if set(files) & set(SUITE_FILES):
                found.setdefault(Suites(ReadContext(top, folder)).of(folder).name, folder)
            elif folder != top:
                found.setdefault(folder.name, folder)
    return found


def _find_suite(config: Config | None, name: str) -> Path | None:
    """The folder of the suite with this name, folder name or path."""
    suites = suite_folders(config)
    spellings = {file_stem(folder.name): folder for folder in suites.values()}
    spellings |= {file_stem(suite): folder for suite, folder in suites.items()}
    by_path = Path(os.path.abspath(name))
    return suites.get(name) or (by_path if by_path in suites.values() else spellings.get(file_stem(name, "suite")))


def folder_for(config: Config | None, suite: str | None) -> Path:
    """The folder that a suite has or would get. A new name close to an existing one is refused as a typo."""
    if not suite:
        return cases_folder(config)
    if folder := _find_suite(config, suite):
        return folder
    if near := difflib.get_close_matches(suite, suite_folders(config), n=1, cutoff=0.7):
        remedy = f'did you mean "{near[0]}"? If not, start it with: gate new suite {shlex.quote(suite)}'
        raise refuse(f'there is no suite "{suite}"', remedy)
    return cases_folder(config) / file_stem(suite, "suite")


def writable_folder(config: Config | None, out: Path | None, suite: str | None = None, subfolder: str = "") -> Path:
    """`out`, or else the suite's folder, or else `subfolder` in the folder of cases."""
    folder = out or (folder_for(config, suite) if suite else cases_folder(config) / subfolder)
    refuse_unwritable(folder)
    return folder


def file_and_folder(config: Config, out: Path | None, suite: str | None) -> tuple[Path | None, Path]:
    """As `writable_folder`, for an `out` that may also name a new YAML file."""
    if out is None or out.suffix.lower() not in (".yaml", ".yml"):
        return None, writable_folder(config, out, suite)
    if os.path.lexists(out):
        raise refuse("exists already", "choose another name", str(out))
    return out, writable_folder(config, out.parent)


def holds_cases(config: Config, folder: Path) -> bool:
    return Path(os.path.abspath(folder)) in _folders(config)


def start_suite(
    config: Config | None, name: str, redactor: Redactor, description: str = "", tags: Sequence[str] = ()
) -> Path:
    """Write a suite's test-suite.yaml, and give its path."""
    folder = _find_suite(config, name) or cases_folder(config) / file_stem(name, "suite")
    path = folder / "test-suite.yml" if (folder / "test-suite.yml").exists() else folder / "test-suite.yaml"
    fields = {"name": name, "description": description, "tags": list(filter(None, tags))}
    create_new(path, to_yaml(redactor.value(without_empty(fields))))
    return path


def ensure_suite(shell: Shell, config: Config | None, suite: str | None, folder: Path) -> None:
    if suite and not folder.exists():
        shell.out.line(("Wrote ", "green"), os.path.relpath(start_suite(config, suite, shell.redactor)))


def warn_if_unlisted(shell: Shell, config: Config | None, file: Path) -> None:
    if config and not _is_listed(config, file):
        shell.warn(f"`cases` in {config.file} does not cover {os.path.relpath(file)}, so it runs only when named")


def say_how_to_run(shell: Shell, case: Path | str, config: Path | None, target: str | None = None) -> None:
    words = ["gate", "run", case if isinstance(case, str) else os.path.relpath(case)]
    words += [*(["--config", str(config)] if config else []), *(["--target", target] if target else [])]
    shell.out.line("Try it: ", (shlex.join(words), "bold"))


def _is_listed(config: Config, file: Path) -> bool:
    """Whether `gate run` will find the cases in this file."""
    file = Path(os.path.abspath(file))
    entries = config.settings.case_paths
    if not any(entry.startswith("!") for entry in entries):
        inside = (Path(os.path.relpath(file, config.folder / entry)).parts for entry in entries)
        if any(not any(part.startswith(".") for part in parts) for parts in inside):
            return True
    wanted = Path(os.path.relpath(file, config.folder)).as_posix()
    return any(case.file == wanted for case in project_cases(config, config.folder).cases)


def _folders(config: Config) -> list[Path]:
    folders = []
    for entry in config.settings.case_paths:
        fixed = itertools.takewhile(lambda part: not set(part) & set("*?["), Path(entry).parts)
        path = Path(os.path.abspath(config.folder.joinpath(*fixed)))
        if not entry.startswith("!") and (path.is_dir() or not (path.exists() or path.suffix.lower() in SUFFIXES)):
            folders.append(path)
    return folders
