"""Formats step outputs and annotations for the GitHub Actions runner."""

import os
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

from gate.core.run import Change, Run, Verdict
from gate.core.text import clip, visible
from gate.core.trial import Outcome
from gate.reports import wording
from gate.runner.history_update import Update

MOST_ANNOTATIONS = 10  # of each level; the runner drops the rest
MOST_SUMMARY_BYTES = 1024 * 1024  # over this, the runner drops a step's summary whole
_FILES = {"json": "run.json", "junit": "junit.xml", "html": "report.html", "markdown": "comment.md"}


def outputs(run: Run, folder: Path, workspace: Path) -> dict[str, str]:
    """The step's outputs. Paths are relative, so that they work outside a container. Unknown figures are empty."""
    totals, changes = run.totals, run.changes()
    figures = {"score": totals.score, "baseline-score": totals.baseline_score, "pass-rate": totals.pass_rate}
    counts = {
        "cases": totals.cases,
        "passed": totals.passed,
        "failed": totals.failed,
        "errors": totals.errors,
        "regressed": changes[Change.REGRESSED],
        "fixed": changes[Change.FIXED],
        "flaky": sum(case.flaky for case in run.cases),
        "weakened": len(run.weakened),
    }
    out = Path(os.path.relpath(folder, workspace))
    return {
        "verdict": str(run.verdict),
        **{name: _decimal(value) for name, value in (figures | {"cost": run.cost}).items()},
        **{name: str(number) for name, number in counts.items()},
        "out": str(out),
        **{name: str(out / file) for name, file in _FILES.items()},
    }


def history_outputs(update: Update, workspace: Path) -> dict[str, str]:
    """An update of main's history has no verdict and no reports."""
    cost = _decimal(update.usage.cost if update.trials else 0.0)
    return {"cases": str(update.cases), "cost": cost, "out": os.path.relpath(update.folder, workspace)}


def _decimal(value: float | None) -> str:
    return "" if value is None else f"{value:.6f}".rstrip("0").rstrip(".")


def output_lines(values: Mapping[str, str]) -> str:
    """The values in the format of the GITHUB_OUTPUT file."""
    end = f"gate_{uuid.uuid4().hex}"
    return "".join(
        f"{name}<<{end}\n{value}\n{end}\n" if "\n" in value or "\r" in value or "<<" in value else f"{name}={value}\n"
        for name, value in values.items()
    )


def annotation(level: str, message: str, title: str, file: str | None = None, line: int | None = None) -> str:
    properties = {"file": file, "line": file and line, "title": clip(title, 250)}
    listed = ",".join(
        f"{name}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
        if value
    )
    return f"::{level} {listed}::{_escaped(clip(visible(message), 3000))}\n"


def _escaped(text: str) -> str:
    """Escapes text for a workflow command. "##[" is broken up, because the runner obeys it anywhere in a line."""
    return visible(text).replace("%", "%25").replace("\n", "%0A").replace("##[", "## [")


def annotations(run: Run) -> Iterator[str]:
    """Annotations for the run as a whole and for its worst cases. A check that stays green gets only warnings."""
    blocking_level = "warning" if run.report_only or run.shard else "error"
    found: dict[str, list[str]] = {"error": [], "warning": []}
    if run.verdict is not Verdict.PASS:
        reasons = [finding.text for finding in run.blocks if not finding.cases] + run.unknowns
        if reasons:
            found[blocking_level].append(annotation(blocking_level, "; ".join(reasons), f"gate: {run.name}"))
    if run.warnings:
        found["warning"].append(annotation("warning", "\n".join(run.warnings), f"gate: {run.name}"))
    for case in run.worst_first():
        level = blocking_level if case.blocked_by else "warning"
        is_old_news = case.same_as_main or wording.label(case) == wording.KNOWN_FAILURE
        has_problem = case.blocked_by or (case.outcome in (Outcome.FAILED, Outcome.ERROR) and not is_old_news)
        if has_problem and len(found[level]) < MOST_ANNOTATIONS - (level == "warning"):  # one is kept for the comment
            message = f"{case.why} ({wording.tallies(case)})" if case.draft else case.why
            what = case.change if case.change in (Change.REGRESSED, Change.STILL_FAILING) else case.outcome
            file = os.path.normpath(os.path.join(run.context.folder, case.file))
            found[level].append(annotation(level, message, f"{what.replace('_', ' ')}: {case.name}", file, case.line))
    yield from (*found["error"], *found["warning"])
