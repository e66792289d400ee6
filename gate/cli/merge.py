"""gate merge"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from gate import api
from gate.cli import options
from gate.cli.exit_codes import exit_with
from gate.config.loader import NAMES
from gate.core.request import RunRequest
from gate.integrations.invocation import invocation_for
from gate.reports.shell import Shell


def merge(
    shell: Shell,
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="The folder of each shard, or one above them.")],
    out: options.Out = None,
    config: options.ConfigPath = None,
    verbose: options.Verbose = False,
    report_only: options.ReportOnly = False,
    promote: options.Promote = None,
) -> None:
    """Join the shards of a run into one verdict. Any further trials are played from this checkout."""
    request = RunRequest(
        config=(config or Path(NAMES[0])).resolve(), out=out and out.resolve(), report_only=report_only, promote=promote
    )
    invocation = invocation_for(shell, api.default_listeners(shell, verbose=verbose))
    exit_with(lambda: api.merge_shards(folders, request, config, invocation), request, shell)
