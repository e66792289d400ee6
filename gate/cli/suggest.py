"""gate suggest fix and gate suggest cases"""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from gate.authoring import places
from gate.authoring.capture import importing
from gate.authoring.suggest import fixes, material
from gate.authoring.suggest.advisor import Advisor
from gate.authoring.suggest.drafts import Drafter
from gate.authoring.suggest.edits import Prompt
from gate.authoring.writing import refuse_unwritable, write_case
from gate.cases.discovery import project_cases
from gate.cases.filtering import paths_among, pick
from gate.cli import github, options
from gate.cli.scaffold import ensure_suite, say_how_to_run, warn_if_unlisted
from gate.cli.shell import shell
from gate.config.loader import require_config
from gate.config.text_file import read_text
from gate.core.case import Case
from gate.core.errors import CannotTell, ExitCode, raise_any, refuse
from gate.core.request import RunRequest
from gate.core.run import CaseResult, Change, Rule, Run
from gate.core.spend import Usage, describe_cost
from gate.core.text import count, one_line
from gate.core.trial import Outcome, Side
from gate.reports.progress import Progress
from gate.runner.project import Project, open_project

_KNOWLEDGE_ROOM = 60_000  # characters
_MOST_LISTED = 30
PromptFile = Annotated[Path | None, Option(metavar="FILE", help="The agent's prompt, where gate.yaml names none.")]
ToolsFile = Annotated[Path | None, Option(metavar="FILE", help="Its tool definitions, where gate.yaml names none.")]
ModelName = Annotated[str | None, Option(help="The model to ask, on the judge's server. Default: the judge's.")]


def suggest_fix(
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
    here = shell()
    request = RunRequest(config=require_config(config), target=options.target_of(target, local), draft_only=True)
    github.guard(request)
    with open_project(request, here.env, here.redactor) as project:
        agent = project.config.agent(request.target).value
        own, file = material.prompt_file(project, agent, None), material.prompt_file(project, agent, prompt)
        if file is None:
            raise refuse(f"gate.yaml does not say where a {agent.type} agent's prompt is", "name it with --prompt FILE")
        if verify and (own is None or own.resolve() != file.resolve()):
            remedy = "leave it out, apply the diff and use `gate run`"
            raise refuse("--verify can only play the prompt of a `prompt` agent", remedy)
        text, definitions = Prompt.read(file), material.tools_of(project, agent, tools)
        advisor = Advisor(project.config, here.redactor, model)
        cases = project_cases(project.config, project.root, extra=paths_among([case], project.config.folder)).require()
        chosen = _one_case(project, cases, case)
        setup = fixes.prepare_trial_of_fix(project, request, chosen, cases) if verify else None
        if run and (folder := importing.run_folder(run, project.config.folder)) is None:
            raise refuse("there is no such run", "`gate runs` lists them", str(run))
        trial = fixes.failure_in(folder, chosen) if run and folder else fixes.failure_now(project, request, chosen)
        if trial is None:
            when = "in that run" if run else f"{fixes.TRIES} times of {fixes.TRIES}"
            here.err.line(f'"{one_line(chosen.name)}" passed {when}, so there is nothing to fix.')
            return
        here.err.line(("Failed: ", "red"), one_line(trial.why(), 400))
        fix = fixes.ask_for_fix(advisor, text, definitions, chosen, trial)
        if fix.edited == text.exact:
            raise CannotTell(f"the model sees no edit of the prompt that would help: {one_line(fix.reason, 400)}")
        here.err.line((f"{advisor.settings.model}: ", "cyan"), one_line(fix.reason, 400), _spent(advisor.usage))
        _print_patch(project, text, fix.edited)
        if setup is None:
            here.err.line(("Nothing was changed, and the edit is untested. `git apply` takes the diff.", "dim"))
            return
        with Progress(here.err) as progress:
            tried = fixes.try_fix(setup, fix, [progress])
    raise Exit(_report(tried, chosen))


def _one_case(project: Project, cases: list[Case], word: str) -> Case:
    found = pick(cases, [word], [], project.config.folder, off_too=True).cases
    if len(found) > 1:
        raise refuse(f'"{word}" matches {count(len(found), "case")}', f'name one, such as "{found[0].id}"')
    return found[0]


def _print_patch(project: Project, prompt: Prompt, edited: str) -> None:
    here = shell()
    root = project.repo.root if project.repo else Path.cwd()
    patches = [prompt.patch(edited, root, context) for context in (3, 1)]
    patch = next((patch for patch in patches if here.redactor.text(patch) == patch), None)
    if patch is None:
        patch = here.redactor.text(patches[-1])
        here.warn("a secret in the prompt is masked in this diff, so make the edit by hand")
    if not prompt.path.is_relative_to(Path.cwd()):
        here.warn("the prompt is outside this folder, where `git apply` does not look; apply the diff from above it")
    if not here.out.interactive:
        here.out.raw(patch)
        return
    for line in patch.replace("\r\n", "\n").removesuffix("\n").split("\n"):
        here.out.line((line, {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "")))


def _report(run: Run, chosen: Case) -> ExitCode:
    err = shell().err
    target = next(case for case in run.cases if case.id == chosen.id)
    groups: dict[str, list[CaseResult]] = {name: [] for name in _STYLES}
    for case in run.cases:
        groups[_what_became(case, case is target)].append(case)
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


def _what_became(case: CaseResult, is_target: bool) -> str:
    if case.change is Change.REGRESSED:
        return "broke"
    passed_before = any(trial.outcome is Outcome.PASSED for trial in case.baseline)
    if case.outcome in (Outcome.ERROR, Outcome.SKIPPED) or case.undecided:
        return "could not tell" if passed_before or is_target else "still fail"
    if is_target and case.outcome is Outcome.FAILED:
        return "not fixed"
    if case.change is Change.UNCONFIRMED:
        return "may have broken"
    if case.outcome is Outcome.FAILED:
        return "still fail"
    if case.change is Change.FIXED or not passed_before:
        return "fixed"
    return "passed without the edit too" if is_target else "still pass"


def suggest_cases(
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
    here = shell()
    if out and suite:
        raise refuse("--out and --suite both name the place", "give one of them")
    with open_project(RunRequest(config=require_config(config)), here.env, here.redactor) as project:
        loaded, agent = project.config, project.config.draft.value
        advisor = Advisor(loaded, here.redactor, model)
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
            here.warn(f"the model is shown no prompt, tools or knowledge; {remedy}")
        if notes.shortened or notes.skipped:
            here.warn(f"of the knowledge files, {notes.shortened:,} had to be cut, and {notes.skipped:,} left out")
        parts = [
            *["the prompt"] * bool(file),
            count(len(drafter.tools), "tool"),
            count(len(notes.texts), "knowledge file")
            + (f" from {', '.join(map(os.path.relpath, sources))}" if sources else " (--knowledge names some)"),
        ]
        here.out.line(f"Showing {advisor.settings.model} {', '.join(parts)} and {count(len(existing.cases), 'case')}")
        drafter.draft(wanted, focus, given)
    ensure_suite(loaded, suite, folder)
    comment = f"Drafted by {advisor.settings.model}. Check what it expects, then switch it on."
    paths = [write_case(case, folder, here.redactor, comment=comment) for case in drafter.kept]
    for path in paths:
        here.out.line(("Wrote ", "green"), os.path.relpath(path))
    if len(paths) < wanted:
        here.warn(f"only {len(paths)} of {wanted} could be kept; {'; '.join(drafter.refused[-3:]) or 'no more came'}")
    here.out.line("They are switched off. Check each, then set `enabled: true`.", _spent(advisor.usage))
    warn_if_unlisted(loaded, paths[0])
    say_how_to_run(paths[0], config)


def _spent(usage: Usage) -> tuple[str, str]:
    return f" ({usage.tokens:,} tokens, {describe_cost(usage)})" if usage.tokens else "", "dim"
