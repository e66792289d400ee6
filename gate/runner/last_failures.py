"""Finds the cases for `gate run --failed`."""

import contextlib

from gate.core.errors import InputError, refuse
from gate.core.trial import Outcome
from gate.runner.project import Project
from gate.store.runs import NO_RUNS, load_run, stored_folders


def last_failures(project: Project, target: str | None) -> list[str]:
    """The ids of the cases that failed, blocked or ended in error in this config's last run against the target."""
    for folder in reversed(stored_folders(project.config.folder)):
        with contextlib.suppress(InputError):
            run = load_run(folder)
            if run.cases and not run.shard and (run.name, run.target) == (project.name, target):
                break
    else:
        raise refuse("--failed needs an earlier run", NO_RUNS)
    failed = [case.id for case in run.cases if case.blocked_by or case.outcome in (Outcome.FAILED, Outcome.ERROR)]
    if not failed:
        raise refuse(f"no case failed in the last run ({run.id}), so there is nothing to play", "leave out --failed")
    return failed
