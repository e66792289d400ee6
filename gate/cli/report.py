"""gate report"""

from typing import Annotated

from typer import Argument, Option

from gate.cli import options
from gate.config.loader import project_folder
from gate.core.errors import CannotTell, InputError
from gate.core.files import shown_path
from gate.insights import past_runs
from gate.reports.shell import Shell
from gate.store.runs import find_run


def report(
    shell: Shell,
    name: Annotated[str, Argument(metavar="[RUN]", help=options.RUN_HELP)] = "latest",
    show: Annotated[
        bool | None, Option("--open/--no-open", help="Open it in a browser. Default: at a terminal.")
    ] = None,
    full: Annotated[bool, Option("--full", help="Include every conversation, however large the page gets.")] = False,
    config: options.ConfigPath = None,
) -> None:
    """Rebuild a run's report.html and open it. A run that was killed gets all its reports."""
    folder = find_run(name, project_folder(config))
    page = folder / "report.html"
    try:
        past_runs.rebuild_reports(folder, full=full)
    except (InputError, CannotTell) as error:
        if full or not page.is_file():
            raise
        shell.warn(f"the report is as it was, since it could not be rebuilt: {error}")
    shell.out.line(shown_path(page))
    if shell.out.interactive if show is None else show:
        import webbrowser

        if not webbrowser.open(page.as_uri()):
            shell.warn("no browser could be started; open the file yourself")
