"""Saves captured conversations as cases that suit the project's agent."""

import itertools
import os
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gate.authoring.agent_code import abilities_of
from gate.authoring.capture.conversations import Replies, case_from_transcript, changing_tools, was_answered
from gate.authoring.capture.logs import Captured, read_log
from gate.authoring.writing import create, file_stem, paths_for, render, without_empty
from gate.cases.discovery import project_cases
from gate.config.agents import AgentSettings, Runtime
from gate.config.columns import ColumnNames
from gate.config.loader import Config
from gate.config.text_file import Warn
from gate.core.case import Case
from gate.core.errors import InputError, Problem, raise_any, refuse
from gate.core.run import RUN_FILES, Run
from gate.core.secrets import Redactor
from gate.core.text import as_text, quoted
from gate.core.transcript import Transcript
from gate.core.trial import Outcome, Side
from gate.reports.excerpts import example_trial
from gate.store.journal import Journal
from gate.store.runs import find_run, load_run
from gate.transcripts.rasa_tracker import tool_runs

_NAME_LENGTH = 42  # leaves room in a file's name for a number


class CaseBuilder:
    """Turns conversations into cases, each with a name of its own. `mocks` and `replies` override the defaults."""

    def __init__(
        self,
        redactor: Redactor,
        config: Config | None,
        target: str | None,
        mocks: bool | None,
        replies: Replies | None,
        tags: list[str] | None,
    ) -> None:
        if "" in (tags or ()):
            raise refuse("a --tag is empty", "give it a word")
        able = abilities_of(config, target)
        if config and replies == "semantic" and not config.judge:
            raise refuse("--replies semantic needs a judge", "add `judge: {model: ...}` to gate.yaml")
        self.redactor = redactor
        self.mock_caveat = ""  # noted on each conversation that has tool results
        if config and not able.mocks and mocks is not False:
            self.mock_caveat = _mock_caveat(config.agent(target).value, kept=bool(mocks))
        self._able = able if mocks is None else replace(able, mocks=mocks)
        self._replies: Replies = replies or ("semantic" if config and config.judge else "words")
        self._every_reply = replies is not None
        self._tags = tags or ()
        self._names: Counter[str] = Counter()

    def case(self, captured: Captured) -> dict[str, Any]:
        """The conversation as a case. Adds to `captured.notes`, and raises InputError if nothing was answered."""
        transcript = self.redactor.value(captured.transcript)
        opening = next((exchange.user for exchange in transcript.exchanges if exchange.user.strip()), "")
        name = captured.name or _shortened(opening)
        self._names[stem := file_stem(name)] += 1
        case = case_from_transcript(
            name if self._names[stem] == 1 or captured.is_ours else f"{name} ({self._names[stem]})",
            transcript,
            tags=self._tags,
            mocks=self._able.mocks,
            shows=self._able.shows,
            replies=self._replies,
            every_reply=captured.is_ours or self._every_reply,
            expected=captured.expected,
        )
        if self._able.mocks_actions_only and "mocks" in case:
            _unmock_skill_tools(case, transcript)
        for turn, metadata in zip(case["turns"], captured.turn_metadata, strict=False):
            turn |= {"metadata": metadata} if metadata else {}
        if "mocks" in case and (tools := changing_tools(transcript)):
            captured.notes.append(f"{quoted(tools)} answered one call in two ways; the mock gives the first answer")
        if self.mock_caveat and any(map(was_answered, transcript.tool_calls())):
            captured.notes.append(self.mock_caveat)
        return {"name": case["name"]} | captured.setup | case


def _shortened(text: str) -> str:
    return next(iter(textwrap.wrap(" ".join(text.split())[:200], _NAME_LENGTH)), "")


def _mock_caveat(agent: AgentSettings, *, kept: bool) -> str:
    dropped = "so tool results are not kept as mocks, and its real tools will run"
    if agent.runtime is Runtime.PROCESS and agent.abilities.mocks:
        return "" if kept else f"the agent's code does not seem to ask for mocks, {dropped}; --mocks keeps them"
    outcome = "so `gate run` refuses a case that has some" if kept else dropped
    return f"this {agent.type} agent takes no mocks, {outcome}; see docs/reference/mocks.md"


def _unmock_skill_tools(case: dict[str, Any], transcript: Transcript) -> None:
    """In a Rasa bot, gate can stand in for custom actions only."""
    runs = (run for reply in transcript.replies() for run in tool_runs(reply.events or []).values())
    if tools := {as_text(run.get("tool_name")) for run in runs}:
        case.pop("mock_all", None)
        if kept := [rule for rule in case.pop("mocks") if rule["tool"] not in tools]:
            case["mocks"] = kept


@dataclass(slots=True)
class Importer:
    """Writes conversations as cases into one folder. A case that is there, byte for byte, is not written again."""

    builder: CaseBuilder
    folder: Path
    enabled: bool = True
    written: list[Path] = field(default_factory=list)
    unchanged: int = 0
    caveat_applies: bool = False  # some conversation has the builder's `mock_caveat` among its notes
    _paths: dict[str, Iterator[Path]] = field(default_factory=dict)

    def add(self, captured: Captured, origin: str) -> dict[str, Any]:
        """Write one case, and give its data. `origin` says where it is from, in the file's first comment."""
        case = self.builder.case(captured)
        if not self.enabled:
            case = {"name": case["name"], "enabled": False} | case
        stem, text = render(case, self.builder.redactor, "\n".join([f"Imported from {origin}.", *captured.notes]))
        for path in self._paths.setdefault(stem, paths_for(stem, self.folder)):
            if create(path, text):
                self.written.append(path)
                break
            if path.is_file() and os.access(path, os.R_OK) and path.read_bytes() == text.encode():
                self.unchanged += 1
                break
        return case

    def add_all(self, conversations: Iterable[Captured]) -> list[str]:
        """Write a case for each conversation that makes one. Gives the warnings, except for the caveat on mocks."""
        warnings = []
        for captured in conversations:
            place = f"{captured.file}:{captured.line}" if captured.line else captured.file
            try:
                self.add(captured, os.path.basename(place) if captured.line else place)
            except InputError as error:
                captured.notes = [f"left out: {error.problems[0].cause}"]
            warnings += [f"{place}: {note}" for note in captured.notes if note != self.builder.mock_caveat]
            self.caveat_applies |= self.builder.mock_caveat in captured.notes
        return warnings


def read_conversations(files: list[Path], config: Config | None, warn: Warn) -> Iterable[Captured]:
    """The conversations in logs, Rasa trackers and stored runs.

    Every log is read before any case is written, so that a broken one leaves nothing half done.
    """
    runs = {file: run_folder(file, config.folder if config else None) for file in files}
    names = ColumnNames().with_setting(config.settings.columns if config else None)
    logged: list[Captured] = []
    problems: list[Problem] = []
    for file in (file for file, folder in runs.items() if folder is None):
        try:
            logged += read_log(file, str(file), names, warn)
        except InputError as error:
            problems += error.problems
    raise_any(problems)
    stored = {folder: load_run(folder) for folder in runs.values() if folder}
    cases = {case.id: case for case in project_cases(config, config.folder).cases} if config and stored else {}
    return itertools.chain(logged, *(_from_run(folder, run, cases) for folder, run in stored.items()))


def run_folder(path: Path, project_folder: Path | None) -> Path | None:
    """The run's folder, if `path` is one, a file in one, or a run's id. Gives None for any other file."""
    if path.name in RUN_FILES and (path.parent / "trials.jsonl").exists():
        return path.parent
    if path.is_dir():
        if not (path / "trials.jsonl").exists():
            raise refuse("is a folder, and holds no run", "name the log files in it, or a run's folder", str(path))
        return path
    if path.exists() or path.suffix or path.parent != Path():
        return None
    return find_run(str(path), project_folder or Path.cwd())


def _from_run(folder: Path, run: Run, cases: dict[str, Case]) -> Iterator[Captured]:
    """One of the draft's conversations for each case. `cases` gives what a transcript lacks, such as variables."""
    with Journal(folder) as journal:
        for result in run.cases:
            if (trial := example_trial(result, Side.DRAFT, journal.read)) is None:
                continue
            captured = Captured(trial.transcript, f"{result.id} in run {run.id}", name=result.name, is_ours=True)
            if trial.outcome is not Outcome.PASSED:
                ending = "failed" if trial.outcome is Outcome.FAILED else "ended in error"
                captured.notes.append(f"this conversation {ending}, so the case may expect a wrong answer")
            if case := cases.get(result.id):
                captured.setup = without_empty({"variables": case.variables, "metadata": case.metadata})
                captured.turn_metadata = [turn.metadata for turn in case.turns]
                if case.setup:
                    captured.notes.append(f"the first case has {' and '.join(case.setup)}, which this one lacks")
            yield captured
