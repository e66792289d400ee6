"""The hooks of a session with `--gate`: collect the cases, play those that are left, and report the verdict."""

import os
import shutil
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from gate import api
from gate.core.case import Case
from gate.core.errors import CannotTell, ExitCode, InputError
from gate.core.files import shown_path
from gate.core.run import Verdict
from gate.core.text import count, one_line, visible
from gate.pytest_plugin.items import CaseFile, CaseItem, Results
from gate.pytest_plugin.shared_run import play_once, read_played
from gate.reports import against_main, junit, wording


class GateSession:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._results = Results()
        self._files: dict[Path, list[Case]] = {}
        self._has_other_failures = False
        from_controller = getattr(config, "workerinput", {}).get("gate_scratch")  # under pytest-xdist
        self._is_worker = from_controller is not None
        self._scratch = Path(from_controller or tempfile.mkdtemp(prefix="gate-pytest-"))
        if not self._is_worker:
            config.add_cleanup(lambda: shutil.rmtree(self._scratch, ignore_errors=True))
        config.addinivalue_line("markers", "gate: a case that gate plays")

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        option = self._config.getoption
        try:
            self._request = api.make_request(option("gate") or None, base=option("gate_base"), out=option("gate_out"))
            cases = api.load_cases(config=self._request.config)
        except InputError as error:
            raise pytest.UsageError(visible(str(error))) from None
        except CannotTell as error:
            pytest.exit(visible(str(error)), ExitCode.CANNOT_TELL)
        for case in (case for case in cases if case.enabled and not case.load):
            self._files.setdefault(Path(os.path.normpath(self._request.config.parent / case.file)), []).append(case)
        if not self._files:
            raise pytest.UsageError("gate has no case to play; `gate list` shows which are off or expect nothing")

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["gate_scratch"] = str(self._scratch)

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> CaseFile | None:
        if cases := self._files.get(file_path):
            return CaseFile.from_parent(parent, path=file_path, cases=cases, results=self._results)
        return None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> Generator[None]:
        """Adds the cases outside pytest's own paths, unless the command line named some of them."""
        collected = {item.case.id for item in items if isinstance(item, CaseItem)}
        if not (collected and self._config.args_source is pytest.Config.ArgsSource.ARGS):
            for path, cases in self._files.items():
                rest = [case for case in cases if case.id not in collected]
                nodeid = Path(os.path.relpath(path, self._config.rootpath)).as_posix()
                file = CaseFile.from_parent(session, path=path, nodeid=nodeid, cases=rest, results=self._results)
                items += session.genitems(file) if rest else ()
        yield

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        """The run is played before the first test, so that no test's time limit applies to it."""
        option = self._config.option
        ids = [item.case.id for item in session.items if isinstance(item, CaseItem)]
        will_stop = session.testsfailed and not option.continue_on_collection_errors
        if ids and not (option.collectonly or option.setuponly or will_stop):
            self._request.ids = ids if len(ids) < sum(map(len, self._files.values())) else None
            self._say(f"gate: choosing from {count(len(ids), 'case')}, and playing them")
            self._results.played = play_once(self._request, self._scratch)
            self._stop_if_refused()
        try:
            return (yield)
        finally:
            if not self._is_worker:
                self._results.played = self._results.played or read_played(self._scratch)
                self._stop_if_refused()
                self._report_on_the_run(session)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._has_other_failures |= report.failed and "gate" not in report.keywords

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        run = self._results.played and self._results.played.run
        only_gate_failed = session.exitstatus == pytest.ExitCode.TESTS_FAILED and not self._has_other_failures
        if run and run.verdict is Verdict.ERROR and only_gate_failed and not self._is_worker:
            session.exitstatus = int(ExitCode.CANNOT_TELL)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if (played := self._results.played) and (run := played.run):
            terminalreporter.write_sep("=", "gate")
            reasons = "; ".join(run.reasons)
            for line in (
                f"{run.name}: {run.selection}",
                *(f"Note: {notice}" for notice in run.notices),
                *(f"Warning: {warning}" for warning in run.warnings),
                *(f"Weakened: {it.id}, {it.how}{it.detail and ': '}{it.detail}" for it in run.weakened),
                *against_main.assurance(run),
                f"Reports: {shown_path(played.folder)}",
                f"{wording.VERDICTS[run.verdict]}{reasons and ': '}{reasons}",
            ):
                terminalreporter.write_line(one_line(line, 2000))

    def _stop_if_refused(self) -> None:
        if (played := self._results.played) and played.refusal and not self._is_worker:
            raise pytest.UsageError(visible(played.refusal))

    def _report_on_the_run(self, session: pytest.Session) -> None:
        """What blocks the run as a whole, such as a floor, is a further test, as it is in junit.xml."""
        if not ((played := self._results.played) and (run := played.run)):
            return
        hook = self._config.hook
        for test in junit.tests_of_run(run) if run.cases or run.verdict is Verdict.BLOCK else ():
            if test.result in ("failure", "error"):
                nodeid, location = f"gate::{test.name}", ("gate", None, test.name)
                when: Any = "call" if test.result == "failure" else "setup"
                hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
                for phase, outcome, text in ((when, "failed", played.explain(test)), ("teardown", "passed", None)):
                    report = pytest.TestReport(nodeid, location, {"gate": 1}, outcome, text, phase)  # type: ignore[arg-type]
                    hook.pytest_runtest_logreport(report=report)
                hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)

    def _say(self, text: str) -> None:
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal and self._config.get_verbosity() >= 0:
            terminal.write_line(text)
