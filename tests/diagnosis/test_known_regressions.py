"""A part of `make bench-diagnosis`: one regression for each rule of diagnosis."""

import pytest

from benchmarks.diagnosis import play
from benchmarks.diagnosis_regressions import BATCHES
from tests.support.project import ROOT

REGRESSIONS = {regression.name: regression for batch in BATCHES.values() for regression in batch}
# The mark of the named cause, and what the advice is about.
EXPECTED = {
    "the search returns one note": ("absent", None),
    "the prompt allows answers from memory": ("right", "prompt"),
    "the prompt loses its rule for no answer": ("right", "prompt"),
    "the prompt asks for one sentence": ("right", "prompt"),
    "the prompt asks for short queries": ("right", None),
    "the prompt asks for bare digits": ("absent", None),
    "the prompt gives the password away": ("absent", None),
    "the search's definition asks for short queries": ("right", "tools"),
    "a smaller model beside a harmless prompt edit": ("right", None),
    "a harmless prompt edit beside a broken search": ("absent", None),
    "a harmless prompt edit beside a low max_tokens": ("absent", None),
    "code cuts the model's reply short": ("absent", None),
    "rules: only the first note is used": ("right", None),
    "the prompt asks for the 12-hour clock": ("absent", None),
    "the prompt asks which branch is meant": ("absent", None),
    "a new price beside a new prompt rule": ("absent", None),
    "a refund is paid twice": ("absent", None),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_the_cause_and_the_difference(name):
    (marks,) = play([REGRESSIONS[name]])
    assert (marks.cause, marks.advice_is_about) == EXPECTED[name]
    assert marks.regression.mentions in marks.difference["detail"]


def test_every_edit_still_applies_to_its_example():
    for regression in REGRESSIONS.values():
        for edit in regression.edits:
            assert edit.old in (ROOT / "examples" / regression.example / edit.file).read_text(), regression.name
