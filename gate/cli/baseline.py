"""gate baseline"""

import os
from typing import Annotated

from typer import Exit, Option

from gate.cli import github, options
from gate.cli.estimate import announce
from gate.cli.job import play
from gate.cli.shell import shell
from gate.config.loader import require_config
from gate.core.errors import CannotTell
from gate.core.files import write_atomically, writing
from gate.core.request import RunRequest
from gate.core.text import count
from gate.runner import record_baseline, run_folder
from gate.runner.conclusion import conclude
from gate.runner.project import open_project
from gate.store import runs


def baseline(
    config: options.ConfigPath = None,
    repeat: Annotated[int | None, Option(min=1, max=1000, help="Trials of each case. Default: 5.")] = None,
    target: options.Target = None,
    local: options.Local = False,
    judge_model: options.JudgeModel = None,
    out: options.Out = None,
) -> None:
    """Record how the agent does now into `baseline.file`. Run it on main, and commit the file."""
    here = shell()
    request = RunRequest(
        config=require_config(config), target=options.target_of(target, local), judge_model=judge_model, draft_only=True
    )
    github.guard(request)
    with open_project(request, here.env, here.redactor) as project:
        path, setup = record_baseline.prepare_recording(project, request, repeat)
        plan = setup.plan
        here.out.line(f"Recording {count(len(setup.cases), 'case')}, {count(plan.rules.repeat, 'trial')} each")
        announce(setup, asked=False)
        folder = out.resolve() if out else runs.runs_folder(project.config.folder) / plan.run.id
        with run_folder.begin(plan, folder, project.config.folder, here.redactor) as open_run:
            ending = play(setup, open_run)
            run = conclude(plan, open_run.tally, ending)
            runs.save_run(folder, here.redactor.value(run))
    if ending.signal:
        raise Exit(128 + ending.signal)
    if ending.stopped:
        raise CannotTell(f"nothing was recorded: {ending.stopped}")
    record = record_baseline.to_record(setup, open_run.tally)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, record.lines())
    flaky = sum(case.flaky for case in run.cases)
    here.out.line(
        f"Wrote {os.path.relpath(path)}: {run.totals.passed:,} of {count(len(run.cases), 'case')} pass, {flaky:,} flaky"
    )
