"""Tells when main passes nothing, as with an expired key. No regression could show then, so the run has no verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gate.core.trial import Outcome
from gate.verdict.evidence import Evidence, SelectedCase, majority

FEWEST_CASES = 5
TRIES = 3


@dataclass(frozen=True, slots=True)
class MainPassesNothing:
    cases: Sequence[SelectedCase]
    tries: int  # the fewest that main has had at one of them; with less than TRIES, it must try again
    draft_passes_some: bool


def main_passes_nothing(
    selected: Sequence[SelectedCase], evidence_of: Mapping[str, Evidence]
) -> MainPassesNothing | None:
    """Only cases that ask for something count, since an apology passes one that merely forbids a word.

    New and edited cases do not count, because main was not written for them.
    """
    cases = [case for case in selected if case.asks and (case.live or case.record) and not (case.new or case.edited)]
    on_main = {trial.outcome for case in cases for trial in case.record or evidence_of[case.id].baseline.values()}
    if len(cases) < FEWEST_CASES or Outcome.PASSED in on_main or Outcome.FAILED not in on_main:
        return None
    on_draft = {majority(evidence_of[case.id].draft.values()) for case in cases}
    if Outcome.FAILED not in on_draft:
        return None
    tries = min((len(evidence_of[case.id].baseline) for case in cases if case.live), default=TRIES)
    return MainPassesNothing(cases, tries, Outcome.PASSED in on_draft)
