"""Fingerprints of the agent's files, so that trials of two different agents never end up in one verdict."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from gate.changes.selection import from_root, matches
from gate.core.codec import digest
from gate.runner.project import Project

# Agents write logs and databases as they run. So of the files that git does not track, source always counts,
# data counts if it was there when the run began and is not named like a log, and nothing else does.
_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rb|rs|java|kt|cs|php|sh|ya?ml|toml|j2|jinja2?|prompt)$")
_DATA = re.compile(r"\.(txt|md|json|csv|env)$")
_WRITTEN = re.compile(r"log|call|count|state|trace|history|cache|output|seen|pid", re.I)


def code_fingerprint(project: Project) -> str:
    repo, agent = project.repo, project.config.draft.value.definition
    head = repo and repo.ask("rev-parse", "--verify", "--quiet", "HEAD^{tree}")
    paths = [from_root(project.context.folder, name) for name in (agent.prompt_file, agent.tools_file) if name]
    paths += repo.modified("HEAD") if repo and head else []
    paths += filter(_SOURCE.search, project.untracked)
    return digest([head, list(hashes(project, paths).items())])


def data_files(project: Project) -> dict[str, str]:
    paths = (path for path in project.untracked if _DATA.search(path) and not _WRITTEN.search(os.path.basename(path)))
    return hashes(project, paths)


def hashes(project: Project, paths: Iterable[str]) -> dict[str, str]:
    ignore = project.config.settings.ignore
    kept = sorted({path for path in paths if project.is_source(path) and not matches(ignore, path)})
    return {path: _hash(project.root / path) for path in kept}


def _hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except OSError:
        return ""
