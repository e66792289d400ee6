"""Exports cases or a run's results to files, and names what each case loses on the way."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from gate.authoring.export import adk, sheet
from gate.authoring.export.files import LONGEST_CELL, Rows, Value, stored_length, write_xlsx
from gate.cases.discovery import LoadedCases
from gate.checks.call_patterns import format_call
from gate.core.errors import refuse
from gate.core.files import make_folder, write_atomically
from gate.core.run import CaseResult, Run
from gate.core.text import clip, count, one_line
from gate.core.transcript import Transcript
from gate.core.trial import Outcome, Side
from gate.reports.excerpts import example_trial
from gate.reports.shell import Shell
from gate.runner.project import read_config
from gate.store.journal import Journal
from gate.store.runs import load_run

WriteSheet = Callable[[Path, Sequence[str], Rows], None]
_RESULT_COLUMNS = (
    *("id", "name", "suite", "tags", "outcome", "change", "blocks", "flaky", "score", "baseline score"),
    *("draft passed", "draft trials", "baseline passed", "baseline trials", "why"),
    *("conversation", "last reply", "tool calls", "latency ms", "human delay ms", "trace"),
    *("same as main", "history passed", "history trials"),
)


class CaseExporter:
    """With `strict`, nothing is written if any case would change."""

    def __init__(self, shell: Shell, loaded: LoadedCases, config: Path | None, *, strict: bool) -> None:
        for warning in loaded.warnings:
            shell.warn(warning)
        found = [case for case in loaded.cases if not case.skipped]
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
        deployed = self._config.draft.value.definition.deployed_name if self._config else None
        usual = {"agent": deployed} if deployed and "${" not in deployed else {}
        files = {}
        for case, name in zip(self._cases, adk.file_names(self._cases), strict=True):
            data, losses = adk.ground_truth(case, agent)
            files[out / name] = usual | data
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
                cause = f"needs a cell longer than Excel's {LONGEST_CELL:,} characters"
                raise refuse(f'the case "{one_line(case.name)}" {cause}', "use `gate export csv`", case.file, case.line)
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
        remedy = "leave out the other paths and --tag"
        raise refuse("is a run, and a run is exported whole and alone", remedy, str(found))
    return found


def export_results(folder: Path, out: Path, write: WriteSheet) -> int:
    """Write one row for each case of the run in `folder`, and give their number."""
    run = load_run(folder)
    with Journal(folder) as journal:
        make_folder(out.parent)
        write(out, _RESULT_COLUMNS, (_result_row(run, case, journal) for case in run.cases))
    return len(run.cases)


def _result_row(run: Run, case: CaseResult, journal: Journal) -> list[Value]:
    """The values of _RESULT_COLUMNS, with the conversation that best shows the case's outcome."""
    trial = example_trial(case, Side.DRAFT, journal.read)
    played = trial.transcript if trial else Transcript()
    row: list[Value] = [case.id, case.name, case.suite, ", ".join(case.tags), case.outcome.value]
    row += [case.change and case.change.value, ", ".join(case.blocked_by), "yes" if case.flaky else "no"]
    row += [case.score, case.baseline_score]
    is_live = not case.same_as_main  # replays count as no trials, and their times are not the agent's
    for trials in (case.draft if is_live else [], case.baseline):
        row += [sum(trial.outcome is Outcome.PASSED for trial in trials), len(trials)]
    row += [
        case.why,
        "\n".join(_lines(played)),
        next((reply.text for reply in reversed(played.replies())), ""),
        "\n".join(format_call(call.name, call.arguments) for call in played.tool_calls()),
        round(sum(exchange.latency_ms for exchange in played.exchanges)) if played.exchanges and is_live else None,
        round(sum(exchange.human_delay_ms for exchange in played.exchanges)) if played.exchanges else None,
        run.trace_url(case),
        "yes" if case.same_as_main else "no",
        *(case.history or (None, None)),
    ]
    return [_clip_to_cell(value) if isinstance(value, str) else value for value in row]


def _lines(transcript: Transcript) -> Iterator[str]:
    for exchange in transcript.exchanges:
        yield f"user: {exchange.user}"
        if exchange.reply:
            yield f"agent: {exchange.reply.text}"


def _clip_to_cell(text: str) -> str:
    width = LONGEST_CELL - 1  # leaves room for the sign that keeps it from being a formula
    while stored_length(text := clip(text, width)) >= LONGEST_CELL:
        width = width * 3 // 4
    return text
