"""gate suggest fix and gate suggest cases"""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from gate.authoring import places
from gate.authoring.agent_code import abilities_of
from gate.authoring.suggest import fixes
from gate.authoring.suggest.advisor import SuggestionModel
from gate.authoring.suggest.drafts import Drafter
from gate.authoring.suggest.material import Material
from gate.authoring.writing import write_case
from gate.cli import options
from gate.config.loader import require_config
from gate.core.case import Case
from gate.core.errors import ExitCode, refuse
from gate.core.request import RunRequest, choose_target
from gate.core.run import CaseResult, Run
from gate.core.spend import Usage, describe_cost
from gate.core.text import one_line
from gate.core.trial import Side
from gate.integrations.github.guard import guard_secrets
from gate.integrations.invocation import invocation_for
from gate.integrations.terminal import ProgressListener
from gate.reports.shell import Console, Piece, Shell

_MOST_LISTED = 30
_STYLES = {
    "fixed": "green",
    "not fixed": "red",
    "broke": "red",
    "may have broken": "yellow",
    "could not tell": "yellow",
    "passed without the edit too": "yellow",
    "still pass": "",
    "still fail": "",
}
_VERDICTS: dict[ExitCode, list[Piece]] = {
    ExitCode.PASS: [("The edit fixes the case and breaks no other. ", "bold green"), "`git apply` takes the diff."],
    ExitCode.BLOCK: [("The edit is not good enough", "bold red")],
    ExitCode.CANNOT_TELL: [("Could not tell whether the edit is good", "bold yellow")],
}
PromptFile = Annotated[Path | None, Option(metavar="FILE", help="The agent's prompt, where gate.yaml names none.")]
ToolsFile = Annotated[Path | None, Option(metavar="FILE", help="Its tool definitions, where gate.yaml names none.")]
ModelName = Annotated[str | None, Option(help="The model to ask, on the judge's server. Default: the judge's.")]


def suggest_fix(
    shell: Shell,
    case: Annotated[str, Argument(metavar="CASE", help="The failing case: its name, id or file.")],
    verify: Annotated[bool, Option("--verify", help="Play the cases against a copy of the edited prompt.")] = False,
    run: Annotated[Path | None, Option(help="Take the failure from this run (folder, id or `latest`).")] = None,
    prompt: PromptFile = None,
    tools: ToolsFile = None,
    model: ModelName = None,
    config: options.ConfigPath = None,
    target: options.Target = None,
    local: options.Local = False,
) -> None:
    """Play a failing case, and print a model's smallest edit of the prompt as a diff. The prompt is never changed."""
    request = RunRequest(config=require_config(config), target=choose_target(target, local), draft_only=True)
    guard_secrets(request, shell.env)
    with invocation_for(shell).open_project(request) as project:
        fixer = fixes.Fixer(project, request, case, prompt=prompt, tools=tools, model=model, verify=verify)
        trial = fixer.failure_in(run) if run else fixer.failure_now(invocation_for(shell))
        if trial is None:
            when = "in that run" if run else f"{fixes.TRIES} times of {fixes.TRIES}"
            shell.err.line(f'"{one_line(fixer.case.name)}" passed {when}, so there is nothing to fix.')
            return
        shell.err.line(("Failed: ", "red"), one_line(trial.why(), 400))
        fix, advisor = fixer.ask_for_fix(trial), fixer.advisor
        shell.err.line((f"{advisor.settings.model}: ", "cyan"), one_line(fix.reason, 400), _spent(advisor.usage))
        _print_patch(shell.out, fixer.patch(fix, shell.warn))
        if fixer.verification is None:
            shell.err.line(("Nothing was changed, and the edit is untested. `git apply` takes the diff.", "dim"))
            return
        tried = fixes.try_fix(fixer.verification, fix, invocation_for(shell, [ProgressListener(shell.err)]))
    _show_effects(shell.err, tried, fixer.case)
    code, drops = fixes.verdict_on_fix(tried, fixer.case)
    shell.err.line(*_VERDICTS[code], *(f": {text}" for text in drops))
    raise Exit(code)


def _print_patch(out: Console, patch: str) -> None:
    if not out.interactive:
        out.raw(patch)
        return
    for line in patch.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        out.line((line, {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "")))


def _show_effects(err: Console, run: Run, target: Case) -> None:
    groups: dict[str, list[CaseResult]] = {name: [] for name in _STYLES}
    for case in run.cases:
        groups[fixes.effect_of_fix(case, case.id == target.id)].append(case)
    for name, style in _STYLES.items():
        for case in groups[name][:_MOST_LISTED] if style else ():
            tallies = f"  before {case.tally(Side.BASELINE)}, after {case.tally(Side.DRAFT)}"
            err.line((f"{name}: ", style), one_line(case.name), (tallies, "dim"), f"  {case.why}".rstrip())
    err.line("; ".join(f"{len(cases):,} {name}" for name, cases in groups.items() if cases), _spent(run.usage))


def suggest_cases(
    shell: Shell,
    wanted: Annotated[int, Option("--count", "-n", min=1, max=10, help="How many.")] = 5,
    focus: Annotated[str, Option(help='What they should be about, such as "refunds, rude users".')] = "",
    knowledge: Annotated[
        list[Path] | None, Option(metavar="PATH", help="A file or folder. Default: the usual folders by gate.yaml.")
    ] = None,
    suite: Annotated[str | None, Option(help="Save into this suite.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: `suggested`, in the first of `cases`.")] = None,
    prompt: PromptFile = None,
    tools: ToolsFile = None,
    model: ModelName = None,
    config: options.ConfigPath = None,
) -> None:
    """Have a model draft new cases from the agent's prompt, tools and knowledge. They are saved switched off."""
    if out and suite:
        raise refuse("--out and --suite both name the place", "give one of them")
    with invocation_for(shell).open_project(RunRequest(config=require_config(config))) as project:
        loaded, advisor = project.config, SuggestionModel(project, model)
        folder = places.writable_folder(loaded, out, suite, "suggested")
        material = Material(project, prompt, tools, knowledge, advisor.settings.context_tokens)
        for warning in material.warnings(focus):
            shell.warn(warning)
        shell.out.line(f"Showing {advisor.settings.model} {material.summary()}")
        drafter = Drafter(advisor, material, abilities_of(loaded))
        drafter.draft(wanted, focus)
    places.ensure_suite(shell, loaded, suite, folder)
    comment = f"Drafted by {advisor.settings.model}. Check what it expects, then switch it on."
    paths = [write_case(case, folder, shell.redactor, comment=comment) for case in drafter.kept]
    for path in paths:
        shell.out.line(("Wrote ", "green"), os.path.relpath(path))
    if len(paths) < wanted:
        shell.warn(f"only {len(paths)} of {wanted} could be kept; {'; '.join(drafter.refused[-3:]) or 'no more came'}")
    shell.out.line("They are switched off. Check each, then set `enabled: true`.", _spent(advisor.usage))
    places.warn_if_unlisted(shell, loaded, paths[0])
    places.say_how_to_run(shell, paths[0], config)


def _spent(usage: Usage) -> tuple[str, str]:
    return f" ({usage.tokens:,} tokens, {describe_cost(usage)})" if usage.tokens else "", "dim"
