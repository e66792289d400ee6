"""The verdict as pure code: its bound, its power, and that the order of trials does not matter."""

import itertools
import math
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.verdict import FAIL, PASS, ROWS, TAU_TRIALS, Row, every, simulate, tau_suspects
from gate.core.run import Change
from gate.core.trial import Outcome
from gate.verdict import confirm
from gate.verdict.decision import decide
from gate.verdict.evidence import CASE, Evidence, Rules, SelectedCase, TrialSummary
from gate.verdict.figures import totals
from gate.verdict.scheduler import Scheduler
from tests.support.project import needs_shared

OUTAGE, CRASH = TrialSummary(Outcome.ERROR), TrialSummary(Outcome.ERROR, broke=True)
QUICK = [row for row in ROWS if row.cases <= 50 and (row.at_most is not None or row.at_least is not None)]


@pytest.mark.parametrize("row", QUICK, ids=lambda row: row.name)
def test_meets_its_targets_in_a_quick_simulation(row):
    runs = 100
    blocked, trials = simulate(row, runs)

    def noise(share):
        return 2.5 * math.sqrt(share * (1 - share) / runs)

    assert row.at_most is None or blocked <= row.at_most + noise(row.at_most)
    assert row.at_least is None or blocked >= row.at_least - noise(row.at_least)
    assert row.most_trials is None or trials <= row.most_trials


def test_a_steady_fall_of_scores_blocks_only_if_it_is_large_enough():
    assert simulate(Row("small", every(0.95, 0.94), deviation=0), 1) == [0, 2]
    assert simulate(Row("large", every(0.95, 0.90), deviation=0, cases=2), 1)[0] == 1


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.8])
def test_the_exact_chance_of_a_false_proof_is_within_alpha(rate):
    """Walks the whole tree of outcomes. Branches too unlikely to follow are counted as false proofs."""
    alpha = 0.1

    def chance(draft, baseline, weight):
        state = confirm.against_live(Evidence(draft, baseline), [CASE], 0, alpha).state
        if state is not confirm.Proof.OPEN or weight < 2e-5:
            return weight * (state is not confirm.Proof.DISMISSED)
        odds = ((PASS, rate), (FAIL, 1 - rate))
        return sum(
            chance(draft | {len(draft): ours}, baseline | {len(draft): theirs}, weight * p * q)
            for (ours, p), (theirs, q) in itertools.product(odds, odds)
        )

    assert 0 < chance({}, {}, 1.0) <= alpha


def test_fishers_test_gives_the_textbook_values():
    assert confirm.fisher(4, 4, 0, 4) == pytest.approx(1 / 70)
    assert confirm.fisher(3, 4, 1, 4) == pytest.approx(17 / 70)


def test_the_trials_that_picked_a_suspect_are_not_evidence():
    evidence_of = {"a": Evidence(dict.fromkeys(range(20), FAIL), dict.fromkeys(range(20), PASS))}
    found = Scheduler([SelectedCase("a", live=True)], evidence_of, Rules(1, repeat=20)).review()
    assert found.cases["a"].change is Change.UNCONFIRMED
    assert {planned.number for planned in found.next_trials} == {20}


def test_the_interval_on_the_change_of_score():
    evidence_of = {
        str(n): Evidence({0: TrialSummary(Outcome.PASSED, score)}, {0: PASS}) for n, score in enumerate([0.9, 0.8, 0.7])
    }
    found = totals([SelectedCase(case_id, live=True) for case_id in evidence_of], evidence_of, 1)
    assert (found.score_change, *found.score_change_interval) == pytest.approx((-0.2, -0.4484, 0.0484), abs=1e-3)


TRIALS = st.lists(st.sampled_from([PASS, FAIL, OUTAGE, CRASH]), min_size=1, max_size=4)
CASES = st.lists(
    st.tuples(TRIALS, TRIALS, st.sampled_from(["live", "record", "none", "new", "edited"])), min_size=1, max_size=6
)


def play(cases, rules, pick=lambda next_trials: next_trials, fresh_scheduler=False):
    """Each side of a case repeats its list of trials for ever."""
    selected = [
        SelectedCase(
            str(number),
            live=kind not in ("record", "none"),
            record=tuple(baseline * 5)[:5] if kind == "record" else (),
            new=kind == "new",
            edited=kind == "edited",
        )
        for number, (_, baseline, kind) in enumerate(cases)
    ]
    evidence_of = {case.id: Evidence() for case in selected}
    scheduler = Scheduler(selected, evidence_of, rules)
    while (
        next_trials := (Scheduler(selected, evidence_of, rules) if fresh_scheduler else scheduler).review().next_trials
    ):
        for case_id, side, index in pick(next_trials):
            script = cases[int(case_id)][side == "baseline"]
            evidence_of[case_id].side(side)[index] = script[index % len(script)]
    return decide(selected, evidence_of, rules), evidence_of


@given(CASES, st.integers(1, 3), st.integers())
def test_stopping_and_resuming_anywhere_gives_the_same_verdict(cases, repeat, seed):
    cases = [(draft, baseline, "live" if kind == "record" else kind) for draft, baseline, kind in cases]
    rules, rng = Rules(len(cases), repeat=repeat), random.Random(seed)
    whole, _ = play(cases, rules)
    pieces, _ = play(
        cases,
        rules,
        lambda next_trials: rng.sample(next_trials, rng.randint(1, len(next_trials))),
        fresh_scheduler=True,
    )
    assert (pieces.blocks, pieces.unknowns, pieces.cases) == (whole.blocks, whole.unknowns, whole.cases)


@given(CASES)
def test_an_outage_never_blocks_and_a_pass_has_measured_every_case(cases):
    rules = Rules(len(cases))
    decision, evidence_of = play(cases, rules)
    if not decision.blocks and not decision.unknowns:
        assert all(any(trial.has_result for trial in evidence.draft.values()) for evidence in evidence_of.values())
    sound = [([t if t is PASS else OUTAGE for t in draft], baseline, kind) for draft, baseline, kind in cases]
    assert play(sound, replace(rules, min_score=1.0))[0].blocks == []


@needs_shared
def test_screening_real_runs_of_an_unchanged_agent():
    suspects = tau_suspects(TAU_TRIALS)
    sizes = [len(tasks) for tasks in suspects.values()]
    assert (len(sizes), min(sizes), max(sizes)) == (12, 5, 10)
