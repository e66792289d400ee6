"""A case as a pytest item. It plays nothing, and only shows what became of the case in the session's run."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from gate.core.case import Case
from gate.core.run import CaseResult, Verdict
from gate.core.trial import Outcome
from gate.pytest_plugin.shared_run import PlayedRun
from gate.reports import junit


@dataclass
class Results:
    """Shared by all items. The session fills it in before the first of them runs."""

    played: PlayedRun | None = None

    @cached_property
    def cases(self) -> dict[str, CaseResult]:
        return {case.id: case for case in self.played.run.cases} if self.played and self.played.run else {}


class CaseFile(pytest.File):
    def __init__(self, *, cases: list[Case], results: Results, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._cases, self._results = cases, results

    def collect(self) -> Iterator["CaseItem"]:
        for case in self._cases:
            name = case.id.removeprefix(f"{case.file}::")
            nodeid = f"{self.nodeid}::{name}"  # as text, so that a name with [brackets] is found again by --lf
            yield CaseItem.from_parent(self, name=name, nodeid=nodeid, case=case, results=self._results)


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, results: Results, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.case, self._results = case, results
        self.extra_keyword_matches.update(case.tags)
        self.add_marker("gate")

    def setup(self) -> None:
        """What gate could not tell is raised here, so that pytest shows an error and not a failure."""
        played = self._results.played
        if played is None or played.run is None:
            pytest.skip("gate played nothing")
        run, result = played.run, self._results.cases.get(self.case.id)
        if result is None:
            if not run.cases and run.verdict is Verdict.ERROR:
                pytest.fail(f"gate could not tell: {'; '.join(run.reasons)}", pytrace=False)
            pytest.skip("not affected by this change")
        self._test = test = junit.test_of_case(run, result)
        if test.result == "error" and run.verdict is not Verdict.PASS:
            pytest.fail(played.explain(test), pytrace=False)
        if result.known_failure and result.outcome is Outcome.FAILED:
            pytest.xfail(test.message)
        if test.result in ("error", "skipped"):
            pytest.skip(test.message if test.result == "skipped" else f"error, within max_errors: {test.message}")

    def runtest(self) -> None:
        if self._test.result == "failure" and self._results.played:
            pytest.fail(self._results.played.explain(self._test), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.case.line - 1, self.name
