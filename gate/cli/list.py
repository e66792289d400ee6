"""gate list"""

from typing import Annotated, Any

from typer import Option

from gate.cases.explanation import explain
from gate.cases.filtering import narrow
from gate.cli import options
from gate.core.case import Case, Rubric
from gate.core.text import count, one_line
from gate.integrations.langfuse.source import LangfuseSource
from gate.reports.shell import Shell
from gate.runner.project import find_cases


def list_cases(
    shell: Shell,
    words: options.Words = None,
    config: options.ConfigPath = None,
    tags: options.Tags = None,
    keywords: options.Keywords = None,
    as_json: options.Json = False,
    verbose: Annotated[
        bool, Option("--verbose", "-v", help="Show what gate made of each case, and every guess.")
    ] = False,
) -> None:
    """List the cases, also those that are off. With paths, no gate.yaml is needed."""
    found = find_cases(words or [], tags or [], config, shell.env, shell.redactor, LangfuseSource.of)
    cases = narrow(found.cases, keywords or [])
    for warning in found.warnings:
        shell.warn(warning)
    if as_json:
        shell.out.json([_describe(case) | ({"reading": list(explain(case))} if verbose else {}) for case in cases])
        return
    for guess in found.guesses if verbose else ():
        shell.out.line((one_line(guess, 1000), "dim"))
    for case in cases:
        notes = [
            *case.tags,
            *["critical"] * bool(case.critical),
            *["known failure"] * bool(case.known_failure),
            *["load"] * bool(case.load),
            *["skipped: expects nothing" if case.skipped else "off"] * (not case.enabled),
        ]
        shell.out.line(one_line(case.id, 1000), (f"  [{', '.join(notes)}]" if notes else "", "dim"))
        for line in explain(case) if verbose else ():
            shell.out.line(f"  {line}")
    shell.out.line((f"{count(len(cases), 'case')} in {count(len({case.file for case in cases}), 'file')}", "dim"))


def _describe(case: Case) -> dict[str, Any]:
    rubric = case.rubric or Rubric()
    return {
        "id": case.id,
        "name": case.name,
        "file": case.file,
        "line": case.line,
        "format": case.format,
        "turns": [turn.user for turn in case.turns],
        "rubric": [{"text": criterion.text, "weight": criterion.weight} for criterion in rubric.criteria],
        "critical_failures": list(rubric.critical_failures),
        "script": case.script,
        "checks": [{"turn": turn, "kind": check.kind, "value": check.value} for turn, check in case.all_checks()],
        "suite": case.suite,
        "tags": list(case.tags),
        "enabled": case.enabled,
        "skipped": case.skipped,
        "critical": bool(case.critical),
        "known_failure": case.known_failure or None,
        "load": case.load and {"users": case.load.users, "requests": case.load.requests},
    }
