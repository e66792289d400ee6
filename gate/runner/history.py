"""Main's history as one run sees it: the part that applies to its cases, and what its replays have shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from gate.config.agents import AgentSettings
from gate.config.loader import Config
from gate.config.settings import Settings
from gate.core.case import Case
from gate.core.request import RunRequest
from gate.core.trial import Trial
from gate.runner.baseline import Baseline
from gate.runner.history_keys import history_folder, main_version, played_fingerprint, tracked_part
from gate.runner.project import Project
from gate.store.history import HistoryFolder, HistoryUnusable
from gate.store.history_entry import CaseHistory, MainVersion
from gate.verdict.evidence import TrialSummary


@dataclass(slots=True)
class KnownCase:
    """A selected case that main has too."""

    id_on_main: str  # it differs from the case's id where the change moves or renames the case
    fingerprint: str  # as this run plays it
    is_mains_own: bool  # main's own settings play it in the same way, so it may replace a history that differs
    stored: CaseHistory | None = None
    handed_out: set[float] = field(default_factory=set)  # recordings, by the time at which they were played
    unreadable: set[float] = field(default_factory=set)
    matched: set[float] | None = None  # None unless the recordings were replayed on main

    @property
    def differed(self) -> set[float]:
        return set() if self.matched is None else self.handed_out - self.matched


@dataclass(slots=True)
class History:
    """Without a `folder` it is empty, and stores nothing. Nothing is written until the run ends."""

    folder: HistoryFolder | None = None
    main: MainVersion = field(default_factory=MainVersion)
    cases: dict[str, KnownCase] = field(default_factory=dict)
    may_store: bool = False  # False where the change's own settings alter how main plays every case
    notice: str | None = None  # why there is less history than there might be
    is_missing: bool = False  # nothing at all is stored yet
    written_at: int | None = None  # of the outcomes that this run read

    def outcomes(self, case_id: str) -> tuple[TrialSummary, ...]:
        """Main's stored trials of the case, oldest first."""
        stored = self._stored(case_id)
        return tuple(outcome.trial for outcome in stored.outcomes) if stored else ()

    def is_current(self, case_id: str) -> bool:
        """Whether the case's history reaches the base commit.

        That of a case which main may have fixed does not: its old failures would hide a change that undoes the fix.
        """
        if not (stored := self._stored(case_id)) or self.main.commit is None or stored.may_be_fixed(self.main):
            return False
        case = self.cases[case_id]
        return not case.differed and (stored.reaches(self.main) or bool(case.matched))

    def has_recordings(self, case_id: str) -> bool:
        """Whether `recordings` is likely to give any. No recording is read."""
        return bool(self._usable_recordings(case_id))

    def recordings(self, case_id: str) -> list[Trial]:
        """Main's recorded trials, passing ones first.

        Where the history is current, each of them reaches the base commit. Otherwise they count only after a replay
        on main.
        """
        found = []
        for played, name in self._usable_recordings(case_id):
            assert self.folder
            if trial := self.folder.read_recording(name):
                self.cases[case_id].handed_out.add(played)
                found.append(replace(trial, case_id=case_id))
            else:
                self.cases[case_id].unreadable.add(played)
                if self.folder.written_at() == self.written_at:  # otherwise another run may have replaced it
                    self.notice = self.notice or _damaged(self.folder)
        return found

    def note_replayed(self, case_id: str, matched: Sequence[Trial]) -> None:
        """These of the case's recordings replayed on main just now with no difference. The others are to be dropped."""
        if case := self.cases.get(case_id):
            case.matched = case.handed_out & {trial.started for trial in matched}

    def _stored(self, case_id: str) -> CaseHistory | None:
        return case.stored if (case := self.cases.get(case_id)) else None

    def _usable_recordings(self, case_id: str) -> list[tuple[float, str]]:
        if not (stored := self._stored(case_id)):
            return []
        case = self.cases[case_id]
        # A live trial at the base commit makes the history current, but says nothing about older recordings.
        usable = [it for it in stored.recordings if self.main in it.reaches or not stored.reaches(self.main)]
        usable.sort(key=lambda it: (it.passed, it.played), reverse=True)
        gone = case.unreadable | case.differed
        return [(it.played, it.file) for it in usable if it.played not in gone]


def open_history(
    project: Project,
    request: RunRequest,
    baseline: Baseline,
    cases: Sequence[Case],
    on_main: Mapping[str, Case],
    judge_config: Config,
    threshold: float,
) -> History:
    """`on_main` has the base commit's version of each case, by the case's id. A tracked history adds a warning."""
    if not (baseline.agent and cases):
        return History()
    config, main_config = project.config, project.base_config or project.config
    folder = history_folder(project, config if request.accept else main_config, request.target)
    if path := tracked_part(project, folder.directory):
        project.warnings.append(tracked_warning(folder, path))
        return History()
    try:
        written_at, outcomes = folder.written_at(), folder.read()
    except HistoryUnusable as error:
        return History(notice=str(error))
    history = History(
        folder, written_at=written_at, may_store=_plays_main_as_it_is(project, baseline.agent, request.target)
    )
    if baseline.at_base:
        history.main = main_version(project, baseline.agent, request.target)
    main_threshold = main_config.settings.policy.case_threshold
    is_alike = config.tree == main_config.tree and threshold == main_threshold
    for case in cases:
        if (old := on_main.get(case.id)) is None:
            continue
        fingerprint = played_fingerprint(case, config, judge_config, threshold)
        is_own = (is_alike and old is case) or fingerprint == played_fingerprint(
            old, main_config, main_config, main_threshold
        )
        uses_judge_model = request.judge_model and (case.needs_judge or case.script is not None)
        known = history.cases[case.id] = KnownCase(old.id, fingerprint, is_own and not uses_judge_model)
        if (stored := outcomes.get(old.id)) and stored.fingerprint == fingerprint:
            known.stored = stored
    if outcomes.damaged:
        history.notice = _damaged(folder)
    elif not outcomes.lines:
        history.is_missing = True
        history.notice = f"main has no history in {folder.shown} yet; `gate history update` on main makes runs cheaper"
    return history


def tracked_warning(folder: HistoryFolder, path: str) -> str:
    return (
        f"main's history in {folder.shown} is ignored, since git tracks {path} and a pull request could rewrite it;"
        " remove that from git, or set `history.dir` on main to a folder that git does not track"
    )


def _damaged(folder: HistoryFolder) -> str:
    return f"main's history in {folder.shown} is damaged, and what cannot be read is left out"


def _plays_main_as_it_is(project: Project, agent: AgentSettings, target: str | None) -> bool:
    """Whether main's trials are what they would be without this change. Each case's fingerprint covers the rest."""
    base, config = project.base_config, project.config
    if base is None:
        return project.base is None
    own = [block.value for block in (base.baseline_agent, base.targets.get(target or ""), base.draft) if block]
    # An agent without a proxy is given the draft's, which is main's own only if the change leaves it alone.
    is_own = agent in own or agent.model_proxy == base.targets.get(target or "", base.draft).value.model_proxy
    return is_own and _shared_by_both_sides(base.settings) == _shared_by_both_sides(config.settings)


def _shared_by_both_sides(settings: Settings) -> tuple[object, ...]:
    """The settings that main is played with although the change sets them."""
    limits = settings.limits
    of_limits = (limits.timeout, limits.concurrency, limits.max_cost)
    return *of_limits, settings.prices, settings.mask, settings.rasa, settings.baseline.borrow
