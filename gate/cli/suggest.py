"""gate suggest fix and gate suggest cases"""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from gate.authoring import places
from gate.authoring.capture import importing
from gate.authoring.suggest import fixes, material
from gate.authoring.suggest.advisor import SuggestionModel
from gate.authoring.suggest.drafts import Drafter
from gate.authoring.suggest.edits import Prompt
from gate.authoring.writing import refuse_unwritable, write_case
from gate.cases.discovery import project_cases
from gate.cases.filtering import paths_among
from gate.cli import options
from gate.cli.new_cases import ensure_suite, say_how_to_run, warn_if_unlisted
from gate.config.loader import require_config
from gate.config.text_file import read_text
from gate.core.case import Case
from gate.core.errors import CannotTell, ExitCode, raise_any, refuse
from gate.core.request import RunRequest, choose_target
from gate.core.run import CaseResult, Rule, Run
from gate.core.spend import Usage, describe_cost
from gate.core.text import count, one_line
from gate.core.trial import Side
from gate.integrations.github.guard import guard_secrets
from gate.integrations.progress import ProgressListener
from gate.reports.shell import Shell
from gate.runner.invocation import Invocation
from gate.runner.project import Project, open_project

_KNOWLEDGE_ROOM = 60_000  # characters
_MOST_LISTED = 30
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
    with open_project(request, shell.env, shell.redactor) as project:
        agent = project.config.agent(request.target).value
        own, file = material.prompt_file(project, agent, None), material.prompt_file(project, agent, prompt)
        if file is None:
            raise refuse(f"gate.yaml does not say where a {agent.type} agent's prompt is", "name it with --prompt FILE")
        if verify and (own is None or own.resolve() != file.resolve()):
            remedy = "leave it out, apply the diff and use `gate run`"
            raise refuse("--verify can only play the prompt of a `prompt` agent", remedy)
        text, definitions = Prompt.read(file), material.tools_of(project, agent, tools)
        advisor = SuggestionModel(project.config, shell.redactor, model)
        cases = project_cases(project.config, project.root, extra=paths_among([case], project.config.folder)).require()
        chosen = fixes.one_case(project, cases, case)
        setup = fixes.prepare_verification(project, request, chosen, cases) if verify else None
        if run and (folder := importing.run_folder(run, project.config.folder)) is None:
            raise refuse("there is no such run", "`gate runs` lists them", str(run))
        if run and folder:
            trial = fixes.failure_in(folder, chosen)
        else:
            trial = fixes.failure_now(project, request, chosen, Invocation.of(shell))
        if trial is None:
            when = "in that run" if run else f"{fixes.TRIES} times of {fixes.TRIES}"
            shell.err.line(f'"{one_line(chosen.name)}" passed {when}, so there is nothing to fix.')
            return
        shell.err.line(("Failed: ", "red"), one_line(trial.why(), 400))
        fix = fixes.ask_for_fix(advisor, text, definitions, chosen, trial)
        if fix.edited == text.exact:
            raise CannotTell(f"the model sees no edit of the prompt that would help: {one_line(fix.reason, 400)}")
        shell.err.line((f"{advisor.settings.model}: ", "cyan"), one_line(fix.reason, 400), _spent(advisor.usage))
        _print_patch(shell, project, text, fix.edited)
        if setup is None:
            shell.err.line(("Nothing was changed, and the edit is untested. `git apply` takes the diff.", "dim"))
            return
        tried = fixes.try_fix(setup, fix, Invocation.of(shell, [ProgressListener(shell.err)]))
    raise Exit(_report(shell, tried, chosen))


def _print_patch(shell: Shell, project: Project, prompt: Prompt, edited: str) -> None:
    root = project.repo.root if project.repo else Path.cwd()
    patches = [prompt.patch(edited, root, context) for context in (3, 1)]
    patch = next((patch for patch in patches if shell.redactor.text(patch) == patch), None)
    if patch is None:
        patch = shell.redactor.text(patches[-1])
        shell.warn("a secret in the prompt is masked in this diff, so make the edit by hand")
    if not prompt.path.is_relative_to(Path.cwd()):
        shell.warn("the prompt is outside this folder, where `git apply` does not look; apply the diff from above it")
    if not shell.out.interactive:
        shell.out.raw(patch)
        return
    for line in patch.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        shell.out.line((line, {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "")))


def _report(shell: Shell, run: Run, chosen: Case) -> ExitCode:
    err = shell.err
    target = next(case for case in run.cases if case.id == chosen.id)
    groups: dict[str, list[CaseResult]] = {name: [] for name in _STYLES}
    for case in run.cases:
        groups[fixes.effect_of_fix(case, case is target)].append(case)
    for name, style in _STYLES.items():
        for case in groups[name][:_MOST_LISTED] if style else ():
            tallies = f"  before {case.tally(Side.BASELINE)}, after {case.tally(Side.DRAFT)}"
            err.line((f"{name}: ", style), one_line(case.name), (tallies, "dim"), f"  {case.why}".rstrip())
    err.line("; ".join(f"{len(cases):,} {name}" for name, cases in groups.items() if cases), _spent(run.usage))
    drops = [finding.text for finding in run.blocks if finding.rule is Rule.DROP]
    if groups["broke"] or groups["not fixed"] or drops:
        err.line(("The edit is not good enough", "bold red"), *(f": {text}" for text in drops))
        return ExitCode.BLOCK
    if target not in groups["fixed"] or groups["could not tell"] or groups["may have broken"]:
        err.line(("Could not tell whether the edit is good", "bold yellow"))
        return ExitCode.CANNOT_TELL
    err.line(("The edit fixes the case and breaks no other. ", "bold green"), "`git apply` takes the diff.")
    return ExitCode.PASS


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
    with open_project(RunRequest(config=require_config(config)), shell.env, shell.redactor) as project:
        loaded, agent = project.config, project.config.draft.value
        advisor = SuggestionModel(loaded, shell.redactor, model)
        folder = out or (places.folder_for(loaded, suite) if suite else places.cases_folder(loaded) / "suggested")
        refuse_unwritable(folder)
        existing = project_cases(loaded, project.root)
        raise_any(problem for problem in existing.problems if problem.file != loaded.file)  # there may be none yet
        file = material.prompt_file(project, agent, prompt)
        tokens = advisor.settings.context_tokens
        sources = knowledge or material.knowledge_folders(loaded)
        notes = material.read_knowledge(sources, min(_KNOWLEDGE_ROOM, tokens or _KNOWLEDGE_ROOM))
        drafter = Drafter(
            advisor, existing.cases, places.abilities_of(loaded), material.tools_of(project, agent, tools)
        )
        given = {"The agent's prompt": file and read_text(file, os.path.relpath(file)), "Knowledge": notes.texts}
        if not (file or notes.texts or drafter.tools):
            remedy = "name some with --prompt, --tools or --knowledge"
            if not (existing.cases or focus):
                raise refuse("there is no material to draft cases from", remedy)
            shell.warn(f"the model is shown no prompt, tools or knowledge; {remedy}")
        if notes.shortened or notes.skipped:
            shell.warn(f"of the knowledge files, {notes.shortened:,} had to be cut, and {notes.skipped:,} left out")
        parts = [
            *["the prompt"] * bool(file),
            count(len(drafter.tools), "tool"),
            count(len(notes.texts), "knowledge file")
            + (f" from {', '.join(map(os.path.relpath, sources))}" if sources else " (--knowledge names some)"),
        ]
        shell.out.line(f"Showing {advisor.settings.model} {', '.join(parts)} and {count(len(existing.cases), 'case')}")
        drafter.draft(wanted, focus, given)
    ensure_suite(shell, loaded, suite, folder)
    comment = f"Drafted by {advisor.settings.model}. Check what it expects, then switch it on."
    paths = [write_case(case, folder, shell.redactor, comment=comment) for case in drafter.kept]
    for path in paths:
        shell.out.line(("Wrote ", "green"), os.path.relpath(path))
    if len(paths) < wanted:
        shell.warn(f"only {len(paths)} of {wanted} could be kept; {'; '.join(drafter.refused[-3:]) or 'no more came'}")
    shell.out.line("They are switched off. Check each, then set `enabled: true`.", _spent(advisor.usage))
    warn_if_unlisted(shell, loaded, paths[0])
    say_how_to_run(shell, paths[0], config)


def _spent(usage: Usage) -> tuple[str, str]:
    return f" ({usage.tokens:,} tokens, {describe_cost(usage)})" if usage.tokens else "", "dim"
