"""gate export adk, csv and xlsx"""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gate.authoring.export import adk, results, sheet
from gate.authoring.export.files import LONGEST_CELL, Rows, stored_length, write_csv, write_xlsx
from gate.cli import options
from gate.cli.listing import find_cases
from gate.cli.shell import shell
from gate.config.loader import find_config, load_config
from gate.config.watsonx import WatsonxSettings
from gate.core.case import Case
from gate.core.errors import refuse
from gate.core.files import write_atomically, writing
from gate.core.text import count, one_line
from gate.store.journal import Journal
from gate.store.runs import load_run

CasesOrRun = Annotated[
    list[str] | None,
    Argument(metavar="PATH", help="Cases, or the folder of a run. Default: all cases.", show_default=False),
]
OutFile = Annotated[Path, Option("--out", help="The file to write.")]
Strict = Annotated[bool, Option("--strict", help="Exit 2 and write nothing if any case would change.")]
Write = Callable[[Path, Sequence[str], Rows], None]
Changes = dict[str, list[str]]


def export_adk(
    out: Annotated[Path, Option("--out", help="The folder to write into, one file a case.")],
    words: options.Words = None,
    agent: Annotated[
        str | None, Option("--agent", help="The agent's name. Default: the case's, else the config's.")
    ] = None,
    config: options.ConfigPath = None,
    tags: options.Tags = None,
    strict: Strict = False,
) -> None:
    """Write cases as ground truth for the watsonx Orchestrate ADK, and name what each one loses."""
    if out.is_file():
        raise refuse("is a file", "give --out a folder, since each case becomes a file of its own", str(out))
    cases, changes = _masked(find_cases(words or [], tags or [], config))
    usual = _configured_agent(config)
    files = {}
    for case, name in zip(cases, adk.file_names(cases), strict=True):
        data, losses = adk.ground_truth(case, agent)
        files[out / name] = ({"agent": usual} if usual else {}) | data
        changes[case.id] += losses
    _check_targets(list(files), cases, config)
    _tell(changes, strict)
    _make_folder(out)
    for path, data in files.items():
        write_atomically(path, json.dumps(data, indent=2) + "\n")
    if not all("agent" in data for data in files.values()):
        shell().warn('the files name no "agent", which IBM\'s evaluator needs; give it with --agent')
    shell().out.line(f"Wrote {count(len(files), 'case')} to {out}")


def _sheet_command(write: Write, kind: str) -> Callable[..., None]:
    def command(
        out: OutFile,
        words: CasesOrRun = None,
        config: options.ConfigPath = None,
        tags: options.Tags = None,
        strict: Strict = False,
    ) -> None:
        _export_sheet(write, out, words or [], config, tags or [], strict)

    command.__doc__ = f"Write cases, or the results of a run, as {kind}."
    return command


export_csv = _sheet_command(write_csv, "CSV")
export_xlsx = _sheet_command(write_xlsx, "an Excel workbook")


def _export_sheet(
    write: Write,
    out: Path,
    words: list[str],
    config: Path | None,
    tags: list[str],
    strict: bool,
) -> None:
    if out.is_dir():
        raise refuse("is a folder", "give --out the name of a file", str(out))
    if folder := _run_folder(words, tags):
        run = load_run(folder)
        with Journal(folder) as journal:
            _make_folder(out.parent)
            write(out, results.COLUMNS, results.result_rows(run, journal.read))
        shell().out.line(f"Wrote the results of {count(len(run.cases), 'case')} to {out}")
        return
    cases, changes = _masked(find_cases(words, tags, config))
    _check_targets([out], cases, config)
    rows = []
    for case in cases:
        cells, differing = sheet.case_row(case)
        if cells is None:
            changes[case.id].append("left out, since no row reads back as this case")
        elif write is write_xlsx and max(map(stored_length, cells.values())) > LONGEST_CELL:
            cause = f'the case "{one_line(case.name)}" needs a cell longer than Excel\'s {LONGEST_CELL:,} characters'
            raise refuse(cause, "use `gate export csv`", case.file, case.line)
        else:
            rows.append(cells)
            changes[case.id] += [f"{part} will not read back the same" for part in differing]
    _tell(changes, strict or not rows)
    used = {name for cells in rows for name in cells} | {"utterance", "expected"}
    header = [name for name in sheet.COLUMNS if name in used]
    _make_folder(out.parent)
    write(out, header, ([cells.get(name, "") for name in header] for cells in rows))
    shell().out.line(f"Wrote {count(len(rows), 'case')} to {out}")


def _run_folder(words: list[str], tags: list[str]) -> Path | None:
    folders = (path.parent if path.name == "run.json" else path for path in map(Path, words))
    found = next((folder for folder in folders if (folder / "run.json").is_file()), None)
    if found and (words[1:] or tags):
        raise refuse(
            "is a run, and a run is exported whole and alone", "leave out the other paths and --tag", str(found)
        )
    return found


def _masked(cases: list[Case]) -> tuple[list[Case], Changes]:
    masked = [shell().redactor.value(case) for case in cases]
    return masked, {new.id: ["a secret in it is masked"] * (new != old) for new, old in zip(masked, cases, strict=True)}


def _configured_agent(config: Path | None) -> str | None:
    path = find_config(config)
    settings = path and load_config(path, shell().env, shell().redactor).draft.value
    return settings.agent if isinstance(settings, WatsonxSettings) and "${" not in settings.agent else None


def _check_targets(targets: list[Path], cases: list[Case], config: Path | None) -> None:
    path = find_config(config)
    sources = {((path.parent if path else Path.cwd()) / file).resolve() for file in {case.file for case in cases}}
    for target in targets:
        if target.resolve() in sources:
            raise refuse("is one of the files being exported", "choose another --out", str(target))


def _make_folder(folder: Path) -> None:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)


def _tell(changes: Changes, strict: bool) -> None:
    changed = {case: losses for case, losses in changes.items() if losses}
    for case, losses in changed.items():
        shell().warn(f"{one_line(case, 300)}: {'; '.join(losses)}")
    if changed and strict:
        raise refuse(f"{count(len(changed), 'case')} would change, so nothing was written", "export the others by name")
