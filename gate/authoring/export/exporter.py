"""Exports cases or a run's results to files, and names what each case loses on the way."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from gate.authoring.export import adk, results, sheet
from gate.authoring.export.files import LONGEST_CELL, Rows, stored_length, write_xlsx
from gate.core.errors import refuse
from gate.core.files import make_folder, write_atomically
from gate.core.text import count, one_line
from gate.reports.shell import Shell
from gate.runner.project import find_cases, read_config
from gate.store.journal import Journal
from gate.store.runs import load_run

WriteSheet = Callable[[Path, Sequence[str], Rows], None]


class CaseExporter:
    """With `strict`, nothing is written if any case would change."""

    def __init__(self, shell: Shell, words: list[str], tags: list[str], config: Path | None, *, strict: bool) -> None:
        found = find_cases(words, tags, config, shell.env, shell.redactor)
        self._shell = shell
        self._strict = strict
        self._config = read_config(config, shell.env, shell.redactor)
        self._cases = [shell.redactor.value(case) for case in found]
        self._losses = {
            masked.id: ["a secret in it is masked"] if masked != case else []
            for masked, case in zip(self._cases, found, strict=True)
        }

    def to_adk(self, out: Path, agent: str | None) -> int:
        """Write one file a case into the folder `out`, and give their number."""
        settings = self._config.draft.value if self._config else None
        name = settings.definition.deployed_name if settings else None
        usual = name if name and "${" not in name else None
        files = {}
        for case, name in zip(self._cases, adk.file_names(self._cases), strict=True):
            data, losses = adk.ground_truth(case, agent)
            files[out / name] = ({"agent": usual} if usual else {}) | data
            self._losses[case.id] += losses
        self._refuse_overwriting(list(files))
        self._report_losses(refusing=self._strict)
        make_folder(out)
        for path, data in files.items():
            write_atomically(path, json.dumps(data, indent=2) + "\n")
        if not all("agent" in data for data in files.values()):
            self._shell.warn('the files name no "agent", which IBM\'s evaluator needs; give it with --agent')
        return len(files)

    def to_sheet(self, out: Path, write: WriteSheet) -> int:
        """Write one row a case, and give their number."""
        self._refuse_overwriting([out])
        rows = []
        for case in self._cases:
            cells, differing = sheet.case_row(case)
            if cells is None:
                self._losses[case.id].append("left out, since no row reads back as this case")
            elif write is write_xlsx and max(map(stored_length, cells.values())) > LONGEST_CELL:
                cause = (
                    f'the case "{one_line(case.name)}" needs a cell longer than Excel\'s {LONGEST_CELL:,} characters'
                )
                raise refuse(cause, "use `gate export csv`", case.file, case.line)
            else:
                rows.append(cells)
                self._losses[case.id] += [f"{part} will not read back the same" for part in differing]
        self._report_losses(refusing=self._strict or not rows)
        used = {name for cells in rows for name in cells} | {"utterance", "expected"}
        header = [name for name in sheet.COLUMNS if name in used]
        make_folder(out.parent)
        write(out, header, ([cells.get(name, "") for name in header] for cells in rows))
        return len(rows)

    def _refuse_overwriting(self, targets: list[Path]) -> None:
        home = self._config.folder if self._config else Path.cwd()
        sources = {(home / file).resolve() for file in {case.file for case in self._cases}}
        for target in targets:
            if target.resolve() in sources:
                raise refuse("is one of the files being exported", "choose another --out", str(target))

    def _report_losses(self, *, refusing: bool) -> None:
        changed = {case: losses for case, losses in self._losses.items() if losses}
        for case, losses in changed.items():
            self._shell.warn(f"{one_line(case, 300)}: {'; '.join(losses)}")
        if changed and refusing:
            cause = f"{count(len(changed), 'case')} would change, so nothing was written"
            raise refuse(cause, "export the others by name")


def run_among(words: list[str], tags: list[str]) -> Path | None:
    """The run's folder, if the words name one and not cases."""
    folders = (path.parent if path.name == "run.json" else path for path in map(Path, words))
    found = next((folder for folder in folders if (folder / "run.json").is_file()), None)
    if found and (words[1:] or tags):
        raise refuse(
            "is a run, and a run is exported whole and alone", "leave out the other paths and --tag", str(found)
        )
    return found


def export_results(folder: Path, out: Path, write: WriteSheet) -> int:
    """Write one row for each case of the run in `folder`, and give their number."""
    run = load_run(folder)
    with Journal(folder) as journal:
        make_folder(out.parent)
        write(out, results.COLUMNS, results.result_rows(run, journal.read))
    return len(run.cases)
