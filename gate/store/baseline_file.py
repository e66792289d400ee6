"""A recorded baseline: how main did on each case, in a file with one line a case."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass

from gate.config.loader import Config
from gate.core import codec
from gate.core.case import Case
from gate.core.errors import refuse
from gate.core.trial import Outcome
from gate.verdict.evidence import TrialSummary

SCHEMA = 1
_LETTERS = {"P": Outcome.PASSED, "F": Outcome.FAILED, "E": Outcome.ERROR}
_AGAIN = "record it again with `gate baseline` and commit the file"


@dataclass(frozen=True, slots=True)
class Entry:
    """`trials` has a letter for each, in the order played: Passed, Failed, or Error where the agent broke."""

    fingerprint: str
    trials: str
    scores: tuple[float | None, ...]
    failed: tuple[tuple[str, ...], ...] = ()  # the keys of each trial's failed checks; left out where none failed

    def __post_init__(self) -> None:
        sizes = {len(self.trials), len(self.scores), len(self.failed or self.trials)}
        if len(sizes) > 1 or not self.trials or set(self.trials) - set(_LETTERS):
            raise ValueError("its trials and scores do not agree")

    @classmethod
    def of(cls, fingerprint: str, trials: Sequence[TrialSummary]) -> "Entry":
        letters = "".join(trial.outcome.name[0] for trial in trials)
        scores = tuple(None if trial.score is None else round(trial.score, 9) for trial in trials)
        failed = tuple(trial.failed for trial in trials)
        return cls(fingerprint, letters, scores, failed if any(failed) else ())

    def seen(self) -> tuple[TrialSummary, ...]:
        failed = self.failed or ((),) * len(self.trials)
        return tuple(
            TrialSummary(_LETTERS[letter], score, keys, broke=letter == "E")
            for letter, score, keys in zip(self.trials, self.scores, failed, strict=True)
        )


@dataclass(frozen=True, slots=True)
class Record:
    schema: int
    judge: str | None  # a fingerprint; None where no case needed a judge or a simulated user
    cases: dict[str, Entry]
    commit: str | None = None  # HEAD when it was recorded
    date: str | None = None
    agent: str | None = None  # a fingerprint of the agent's files; None if some of them were not committed

    def lines(self) -> Iterator[str]:
        yield "{\n"
        for name in ("schema", "commit", "date", "agent", "judge"):
            yield f' "{name}": {json.dumps(getattr(self, name))},\n'
        yield ' "cases": {\n'
        for number, (case_id, entry) in enumerate(sorted(self.cases.items()), 1):
            fields = json.dumps({name: value for name, value in asdict(entry).items() if value})
            yield f"  {json.dumps(case_id, ensure_ascii=False)}: {fields}{',' if number < len(self.cases) else ''}\n"
        yield " }\n}\n"


def parse_record(text: str, file: str) -> Record:
    try:
        schema = json.loads(text)["schema"]
        if schema > SCHEMA:
            raise refuse(f"has schema {schema}, and this gate reads up to {SCHEMA}", "upgrade gate", file)
        return codec.load(Record, text)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise refuse(
            "is damaged, or is not a recorded baseline", _AGAIN, file, getattr(error, "lineno", None)
        ) from error


def judge_fingerprint(config: Config) -> str:
    """A fingerprint of the judge's and the simulator's model names. Their addresses and keys do not count."""
    return codec.digest([block and block.value.model for block in (config.judge, config.simulator)])


def case_fingerprint(case: Case, config: Config, threshold: float) -> str:
    """A fingerprint of the case and of the settings in gate.yaml that change how it is played or scored."""
    settings = config.settings
    messages = case.limits.max_messages or (
        "max_messages" in settings.limits.model_fields_set and settings.limits.max_messages
    )
    around = [
        [rule.to_mock().fingerprint() for rule in settings.mocks],
        settings.mock_all,
        case.needs_judge and threshold,
        messages,
    ]
    return codec.digest([case.fingerprint(), around]) if any(around) else case.fingerprint()


def recorded_trials(record: Record, fingerprints: Mapping[str, str]) -> dict[str, tuple[TrialSummary, ...]]:
    """The recorded trials of each case that has not been edited since, even if it was moved or renamed."""
    by_content = {entry.fingerprint: entry for entry in record.cases.values()}
    found = {}
    for case_id, fingerprint in fingerprints.items():
        entry = record.cases.get(case_id)
        if entry := entry if entry and entry.fingerprint == fingerprint else by_content.get(fingerprint):
            found[case_id] = entry.seen()
    return found
