"""What main's history holds about one case, and how later trials and replays change that."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from gate.core.trial import Outcome
from gate.verdict.evidence import TrialSummary

MOST_OUTCOMES = 20
MOST_RECORDINGS = 5
PASSES_TO_BE_FIXED = 4
_MOST_VERSIONS = 5  # open pull requests have different base commits, so more than the latest is remembered


@dataclass(frozen=True, slots=True)
class MainVersion:
    """The agent that played as main. Both fields are None for a deployment, which can change without a commit."""

    commit: str | None = None
    settings: str | None = None  # a fingerprint of what the environment adds to that commit's agent settings


@dataclass(frozen=True, slots=True)
class StoredOutcome:
    played: float  # when the trial started; this also tells it from the case's other trials
    main: MainVersion
    trial: TrialSummary

    @property
    def passed(self) -> bool:
        return self.trial.outcome is Outcome.PASSED


@dataclass(slots=True)
class StoredRecording:
    played: float
    passed: bool
    reaches: list[MainVersion]  # where it was played, or replayed with no difference
    file: str = ""  # its name in the folder of recordings; empty until it is written


@dataclass(slots=True)
class CaseHistory:
    id: str
    fingerprint: str  # of the case, and of the mocks, judge and simulator that it is played with
    commit_time: int = 0  # of the latest commit that added to it
    since: float = 0.0  # trials from before this time were dropped, and must not come back with a resumed run
    replayed_at: list[MainVersion] = field(default_factory=list)  # where all its recordings replayed
    outcomes: list[StoredOutcome] = field(default_factory=list)  # oldest first
    recordings: list[StoredRecording] = field(default_factory=list)

    def reaches(self, main: MainVersion) -> bool:
        return main.commit is not None and (main in self.replayed_at or any(it.main == main for it in self.outcomes))

    def may_be_fixed(self, main: MainVersion) -> bool:
        """Whether the case mostly failed, but not on this version of main, or on the latest that was played."""
        if not mostly_fails(self.outcomes):
            return False
        version = main if any(it.main == main for it in self.outcomes) else self.outcomes[-1].main
        return not mostly_fails([it for it in self.outcomes if it.main == version])

    def add_outcomes(self, outcomes: Iterable[StoredOutcome]) -> None:
        """Adding a trial a second time changes nothing."""
        known = {outcome.played for outcome in self.outcomes}
        new = [outcome for outcome in outcomes if outcome.played >= self.since and outcome.played not in known]
        kept: list[StoredOutcome] = []
        for outcome in sorted([*self.outcomes, *new], key=lambda outcome: outcome.played):
            kept.append(outcome)
            if outcome.played not in known and _was_fixed(kept):
                kept = kept[-PASSES_TO_BE_FIXED:]
                self.since = kept[0].played
        self.outcomes = kept[-MOST_OUTCOMES:]

    def add_recordings(self, recordings: Iterable[StoredRecording], main: MainVersion, *, displace: bool) -> None:
        """Keep those that reach `main`, then those that passed, then the latest. Or only fill the free places."""
        known = {recording.played for recording in self.recordings}
        new = [recording for recording in recordings if recording.played not in known]

        def rank(it: StoredRecording) -> tuple[bool, bool, float]:
            return main in it.reaches if displace else it.played in known, it.passed, it.played

        self.recordings = sorted([*self.recordings, *new], key=rank, reverse=True)[:MOST_RECORDINGS]

    def note_replays(self, main: MainVersion, matched: Collection[float], differed: Collection[float]) -> None:
        """The recordings are named by their `played`."""
        for recording in self.recordings:
            if recording.played in matched:
                recording.reaches = _with(recording.reaches, main)
        if matched and not differed:
            self.replayed_at = _with(self.replayed_at, main)

    def drop_recordings(self, played: Collection[float]) -> None:
        self.recordings = [recording for recording in self.recordings if recording.played not in played]


def mostly_fails(outcomes: Sequence[StoredOutcome]) -> bool:
    return 2 * sum(outcome.passed for outcome in outcomes) < len(outcomes)


def _was_fixed(outcomes: Sequence[StoredOutcome]) -> bool:
    """Whether a case that mostly failed has just passed four times running.

    One or two failures of the same version of main do not show that it mostly failed: a flaky case starts so too.
    """
    older, latest = outcomes[:-PASSES_TO_BE_FIXED], outcomes[-PASSES_TO_BE_FIXED:]
    if not (older and all(outcome.passed for outcome in latest) and mostly_fails(older)):
        return False
    return len(older) > 2 or older[-1].main != latest[-1].main


def _with(versions: Sequence[MainVersion], main: MainVersion) -> list[MainVersion]:
    return [*(version for version in versions if version != main), main][-_MOST_VERSIONS:]
