"""gate export adk, csv, xlsx and langfuse"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gate.authoring.export.exporter import CaseExporter, WriteSheet, export_results, run_among
from gate.authoring.export.files import write_csv, write_xlsx
from gate.cli import options
from gate.core.errors import refuse
from gate.core.text import count
from gate.integrations.langfuse.source import LangfuseSource
from gate.reports.shell import Shell
from gate.runner.project import find_cases

CasesOrRun = Annotated[
    list[str] | None,
    Argument(metavar="PATH", help="Cases, or the folder of a run. Default: all cases.", show_default=False),
]
OutFile = Annotated[Path, Option("--out", help="The file to write.")]
Strict = Annotated[bool, Option("--strict", help="Exit 2 and write nothing if any case would change.")]


def _exporter(
    shell: Shell, words: list[str] | None, tags: list[str] | None, config: Path | None, *, strict: bool
) -> CaseExporter:
    loaded = find_cases(words or [], tags or [], config, shell.env, shell.redactor, LangfuseSource.of)
    return CaseExporter(shell, loaded, config, strict=strict)


def export_adk(
    shell: Shell,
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
    written = _exporter(shell, words, tags, config, strict=strict).to_adk(out, agent)
    shell.out.line(f"Wrote {count(written, 'case')} to {out}")


def _sheet_command(write: WriteSheet, kind: str) -> Callable[..., None]:
    def command(
        shell: Shell,
        out: OutFile,
        words: CasesOrRun = None,
        config: options.ConfigPath = None,
        tags: options.Tags = None,
        strict: Strict = False,
    ) -> None:
        if out.is_dir():
            raise refuse("is a folder", "give --out the name of a file", str(out))
        if folder := run_among(words or [], tags or []):
            shell.out.line(f"Wrote the results of {count(export_results(folder, out, write), 'case')} to {out}")
        else:
            written = _exporter(shell, words, tags, config, strict=strict).to_sheet(out, write)
            shell.out.line(f"Wrote {count(written, 'case')} to {out}")

    command.__doc__ = f"Write cases, or the results of a run, as {kind}."
    return command


export_csv = _sheet_command(write_csv, "CSV")
export_xlsx = _sheet_command(write_xlsx, "an Excel workbook")


def export_langfuse(
    shell: Shell,
    folder: Annotated[Path, Argument(metavar="DIR", help="The run's folder.")],
    file: Annotated[Path | None, Option("--file", help="Write the requests here as JSON Lines; send nothing.")] = None,
    config: options.ConfigPath = None,
) -> None:
    """Send what Langfuse has not yet accepted of a stored run. Exits 3 where a trace or score is still missing."""
    from gate.integrations.langfuse.export import export_stored_run

    export_stored_run(shell, folder, config, file)
