"""gate list"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gate.cases.discovery import case_files, project_cases, read_cases, reading_of
from gate.cases.filtering import paths_among, pick
from gate.changes.git import Repo
from gate.cli import options
from gate.cli.shell import shell
from gate.config.loader import find_config, load_config, require_config
from gate.core.case import Case, Rubric
from gate.core.errors import refuse
from gate.core.text import count, one_line


def list_cases(
    words: options.Words = None,
    config: options.ConfigPath = None,
    tags: options.Tags = None,
    as_json: options.Json = False,
) -> None:
    """List the cases, also those that are off. With paths, no gate.yaml is needed."""
    here = shell()
    cases = find_cases(words or [], tags or [], config)
    if as_json:
        here.out.raw(json.dumps(here.redactor.value([_describe(case) for case in cases]), indent=1) + "\n")
        return
    for case in cases:
        notes = [
            *case.tags,
            *["critical"] * bool(case.critical),
            *["load"] * bool(case.load),
            *["off"] * (not case.enabled),
        ]
        here.out.line(one_line(case.id, 1000), (f"  [{', '.join(notes)}]" if notes else "", "dim"))
    here.out.line((f"{count(len(cases), 'case')} in {count(len({case.file for case in cases}), 'file')}", "dim"))


def find_cases(words: Sequence[str], tags: Sequence[str], config: Path | None) -> list[Case]:
    """For commands that read cases and play none. Where every word is a path, only those are read."""
    here = shell()
    path = find_config(config) if words else require_config(config)
    folder = path.parent if path else Path.cwd()
    repo = Repo.find(folder, here.env)
    root = repo.root if repo else folder
    paths = paths_among(words, folder)
    loaded = load_config(path, here.env, here.redactor) if path else None
    if words and len(paths) == len(words):
        found = read_cases(reading_of(case_files(paths), loaded, root, folder))
    elif loaded:
        found = project_cases(loaded, root, extra=paths)
    else:
        missing = next(word for word in words if not paths_among([word], folder))
        raise refuse(
            "there is no such file or folder", "check the path; a suite or case name needs a gate.yaml", missing
        )
    return pick(found.require(), words, tags, folder, off_too=True).cases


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
        "critical": bool(case.critical),
        "load": case.load and {"users": case.load.users, "requests": case.load.requests},
    }
