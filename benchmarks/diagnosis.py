"""How often gate names the true cause of a regression: `make bench-diagnosis`.

Each regression is a pull request to an example agent, in a git repository of its own. The marks come from what
`gate run --base main` prints and stores.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks import diagnosis_model
from benchmarks.diagnosis_regressions import BATCHES, Regression
from gate.authoring.scaffold.scripted_model import running_model
from gate.authoring.scaffold.starter import starter_file
from gate.core.rounding import percent
from gate.diagnosis.families import ADVICE, Family
from tests.support.project import ROOT, Project

MOST_WRONG = 0.05
_ADVICE_IS_ABOUT = {Family.BAD_SEARCH: "tools"}  # all other advice is about the prompt


class Marks(NamedTuple):
    regression: Regression
    family: str | None  # the one that gate named
    advice_is_about: str | None
    difference: dict[str, str] | None

    @property
    def cause(self) -> str:
        """A true family is wrong too if its advice points at something other than what broke."""
        if self.family is None:
            return "absent"
        is_true = self.family == self.regression.family
        return "right" if is_true and self.advice_is_about in (None, self.regression.remedy_in) else "wrong"

    @property
    def difference_is_true(self) -> bool:
        seen, truth = self.difference, self.regression
        return seen is not None and seen["kind"] == truth.kind and truth.mentions in seen["detail"]


def play(regressions: Sequence[Regression]) -> Iterator[Marks]:
    with running_model(diagnosis_model.answer) as model:
        for regression in regressions:
            with tempfile.TemporaryDirectory(prefix="gate-diagnosis-") as folder:
                yield _mark(regression, _pull_request(Path(folder, "agent"), regression, model.url))


def _pull_request(folder: Path, regression: Regression, model_url: str) -> Project:
    example = ROOT / "examples" / regression.example
    shutil.copytree(example, folder, ignore=shutil.ignore_patterns(".gate", "__pycache__"))
    project = Project(folder)
    project.env = {"OPENAI_BASE_URL": model_url, "OPENAI_API_KEY": "none"}
    if regression.agent.startswith("demo"):
        config = starter_file("demo.yaml", url=model_url, start="")
        project.write({"gate.yaml": config if regression.agent == "demo" else config.replace("  proxy: true\n", "")})
    project.commit()
    project.git("checkout", "-q", "-b", "change")
    for edit in regression.edits:
        text = (folder / edit.file).read_text()
        (folder / edit.file).write_text(text.replace(edit.old, edit.new))
    project.commit()
    return project


def _mark(regression: Regression, project: Project) -> Marks:
    result = project.run("--base", "main", regression.case)
    if result.code != 1 or result.cases[regression.case]["change"] != "regressed":
        raise ValueError(f'"{regression.name}" is no regression: {result}')
    named = next((family for family in Family if family in result.stdout), None)
    advised = next((family for family, advice in ADVICE.items() if advice in result.stdout), None)
    about = advised and _ADVICE_IS_ABOUT.get(advised, "prompt")
    return Marks(regression, named, about, result.cases[regression.case]["first_difference"])


def summary(title: str, marks: Sequence[Marks]) -> str:
    causes = [mark.cause for mark in marks]
    shares = ", ".join(
        f"{word} {causes.count(word)} ({percent(causes.count(word) / len(marks))})"
        for word in ("right", "wrong", "absent")
    )
    missed = sum(mark.cause == "absent" and mark.regression.family is not None for mark in marks)
    true = sum(mark.difference_is_true for mark in marks)
    return (
        f"{title}: {len(marks)} regressions\n"
        f"  named cause: {shares}; a family was true in {missed} of the absent\n"
        f"  leading difference: true in {true} ({percent(true / len(marks))})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", choices=list(BATCHES), help="play only this batch")
    chosen = parser.parse_args().batch
    marks: dict[str, list[Marks]] = {}
    for batch in [chosen] if chosen else BATCHES:
        for mark in play(BATCHES[batch]):
            marks.setdefault(f"The {batch} batch", []).append(mark)
            seen = mark.difference["kind"] if mark.difference else "none"
            difference = seen + ("" if mark.difference_is_true else " (not the true one)")
            print(f"{mark.regression.name:<52} {mark.cause:<7} {mark.family or '-':<30} {difference}", flush=True)
    everything = [mark for batch in marks.values() for mark in batch]
    for title, some in (marks if chosen else marks | {"In all": everything}).items():
        print(summary(title, some))
    sys.exit(sum(mark.cause == "wrong" for mark in everything) >= MOST_WRONG * len(everything))


if __name__ == "__main__":
    main()
