"""gate action: what action.yml and host/action.yml both run."""

import contextlib
from pathlib import Path

from gate import api
from gate.cli.exit_codes import exit_with
from gate.cli.history import update_and_print
from gate.core.errors import CannotTell
from gate.core.request import RunRequest
from gate.core.run import Run, Verdict
from gate.integrations.github.action import ActionInputs, ownership_restored
from gate.integrations.github.event import refuse_history_of_a_change
from gate.integrations.github.listener import ActionListener
from gate.integrations.github.stored_runs import post_stored_runs
from gate.integrations.invocation import invocation_for
from gate.integrations.langfuse.listener import LangfuseListener
from gate.integrations.langfuse.promotion import PromotionListener
from gate.integrations.terminal import TerminalListener
from gate.reports.shell import Shell
from gate.runner.failed_start import reporting_failure
from gate.runner.history_main import NoUseForHistory


def action(shell: Shell) -> None:
    """Run as the GitHub Action. Inputs come from the INPUT_* variables; action.yml describes them."""
    shell.env["GITHUB_ACTIONS"] = "true"
    inputs, github = ActionInputs(shell), ActionListener(shell)
    with contextlib.suppress(CannotTell):  # the run reports an event that cannot be read
        if github.event.labels_merged_pull:
            shell.out.line("The pull request is already merged, so its label changes nothing.")
            return
    request = inputs.blank_request()
    terminal = TerminalListener(shell, verbose=inputs.text("verbose").lower() == "true")
    invocation = invocation_for(shell, [terminal, LangfuseListener(shell), PromotionListener(shell), github])

    def read_inputs() -> None:
        inputs.set_variables()
        inputs.fill(request)
        inputs.flag("verbose")

    def update_history() -> None:
        refuse_history_of_a_change(github.event)
        of_main = RunRequest(config=request.config, target=request.target, out=request.out)
        repeat = request.repeat if inputs.history_mode() == "live" else None
        try:
            github.history_updated(update_and_print(shell, of_main, repeat))
        except NoUseForHistory as error:  # one workflow serves every project, and nothing is wrong with this main
            github.history_left_alone(str(error))

    def job() -> Run | None:
        if failed := reporting_failure(read_inputs, request, invocation):
            return failed
        if inputs.history_mode():
            return reporting_failure(update_history, request, invocation, keep_folder=True)
        if folders := [Path(line) for line in inputs.lines("merge")]:
            return api.merge_shards(folders, request, request.config if inputs.text("config") else None, invocation)
        return api.run_request(request, invocation)

    with ownership_restored(github.workspace, shell.env):
        if folder := inputs.text("post"):
            inputs.set_variables()
            post_stored_runs(shell, Path(folder))
            return
        try:
            exit_with(job, request, shell)
        finally:
            if not github.reported:
                github.set_outputs({"verdict": Verdict.ERROR})
