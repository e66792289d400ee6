"""The verdict as pure code: its bound, its power, and that the order of trials does not matter."""

import math
import random
from dataclasses import replace

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from benchmarks.verdict import ROWS, Row, every, simulate
from benchmarks.verdict_simulation import CRASH, FAIL, PASS, Scenario
from gate.core.run import Change
from gate.core.trial import Outcome, Purpose, Side
from gate.verdict.decision import decide
from gate.verdict.evidence import Evidence, Rules, SelectedCase, TrialSummary
from gate.verdict.looks import BREAK, against_live_baseline, default_max_trials
from gate.verdict.odds import Counts, log_odds_of_loss, odds_of_fall
from gate.verdict.rounds.confirm import fisher
from gate.verdict.scheduler import Scheduler
from gate.verdict.wealth import graded_wealth, wealth

OUTAGE = TrialSummary(Outcome.ERROR)
QUICK = [row for row in ROWS if row.scenario.cases <= 50 and (row.at_most, row.at_least) != (None, None)]


@pytest.mark.parametrize("row", QUICK, ids=lambda row: row.name)
def test_meets_its_targets_in_a_quick_simulation(row):
    runs = 20
    found = simulate(row, runs)

    def noise(share):
        return 2.5 * math.sqrt(share * (1 - share) / runs)

    assert row.at_most is None or found.blocked <= row.at_most + noise(row.at_most)
    assert row.at_least is None or found.blocked >= row.at_least - noise(row.at_least)
    assert [name for name, most in row.limits.items() if getattr(found, name) > 1.25 * most] == []


@pytest.mark.parametrize("history", [0, 10])
@pytest.mark.parametrize(("low", "cases", "blocked"), [(0.94, 50, 0), (0.90, 2, 1), (0.90, 1, 1)])
def test_a_steady_fall_of_scores_blocks_only_if_it_is_large_enough(history, low, cases, blocked):
    assert simulate(Row("", Scenario(every(0.95, low), cases, history, deviation=0)), 1).blocked == blocked


@pytest.mark.parametrize("pairs", [1, 7, 40])
def test_a_bet_on_fair_pairs_keeps_its_stake_on_average(pairs):
    def mean(after):
        return sum(math.comb(pairs, worse) * after(worse, pairs - worse) for worse in range(pairs + 1)) / 2**pairs

    assert mean(wealth) == pytest.approx(1)
    assert mean(lambda worse, better: graded_wealth([0.03] * worse + [-0.03] * better)) == pytest.approx(1)


def test_the_odds_agree_with_integrating_by_brute_force():
    counts, rates = Counts(7, 3, 2, 4), [(step + 0.5) / 20_000 for step in range(20_000)]

    def chance(on_main, on_draft):
        return on_main**7 * (1 - on_main) ** 3 * on_draft**2 * (1 - on_draft) ** 4

    def integral(kept, a, b):
        return sum(chance(rate, kept * rate) * rate ** (a - 1) * (1 - rate) ** (b - 1) for rate in rates) / len(rates)

    assert odds_of_fall(counts, BREAK) == pytest.approx(chance(*BREAK) / (integral(1, 0.5, 0.5) / math.pi))
    assert math.exp(log_odds_of_loss(counts, 0.6, 0.8)) == pytest.approx(
        integral(0.8, 0.9, 0.6) / integral(1, 0.9, 0.6)
    )


def test_fishers_test_gives_the_textbook_values():
    assert fisher(4, 4, 0, 4) == pytest.approx(1 / 70)
    assert fisher(3, 4, 1, 4) == pytest.approx(17 / 70)


def test_the_default_limit_on_trials():
    assert [default_max_trials(cases) for cases in (1, 10, 11, 50, 51)] == [60, 600, 600, 600, 612]


def test_the_trials_that_picked_a_suspect_are_not_evidence_against_it():
    evidence_of = {"a": Evidence(dict.fromkeys(range(20), FAIL), dict.fromkeys(range(20), PASS))}
    case, rules = SelectedCase("a", live=True), against_live_baseline(Rules(1, repeat=20))
    assert decide([case], evidence_of, rules).cases["a"].change is Change.UNCONFIRMED
    assert {planned.number for planned in Scheduler([case], evidence_of, rules).next_order()} == {20}


def test_a_clean_break_has_the_rest_of_its_pairs_ordered_together():
    evidence_of = {"a": Evidence(dict.fromkeys(range(4), FAIL), dict.fromkeys(range(3), PASS))}
    case = SelectedCase("a", live=True, history=(PASS,) * 10, history_is_current=True)
    scheduler = Scheduler([case], evidence_of, against_live_baseline(Rules(1)))
    assert [len(order) for order in iter(scheduler.next_order, None)] == [2] * 7


def test_the_interval_on_the_change_of_score():
    evidence_of = {
        str(n): Evidence({0: TrialSummary(Outcome.PASSED, score)}, {0: PASS}) for n, score in enumerate([0.9, 0.8, 0.7])
    }
    found = decide([SelectedCase(case_id, live=True) for case_id in evidence_of], evidence_of, Rules(3)).totals
    assert (found.score_change, *found.score_change_interval) == pytest.approx((-0.2, -0.4484, 0.0484), abs=1e-3)


TRIALS = st.lists(st.sampled_from([PASS, FAIL, OUTAGE, CRASH]), min_size=1, max_size=4)
HISTORY = st.lists(st.sampled_from([PASS, FAIL, CRASH]), max_size=20).map(tuple)
KINDS = st.sampled_from(["live", "current", "new", "edited"])
CASES = st.lists(st.tuples(TRIALS, TRIALS, HISTORY, KINDS), min_size=1, max_size=6)


def play(cases, rules, *, recorded=False, rng=None):
    """Each side of a case repeats its list of trials for ever. With `rng`, the run is often stopped and resumed."""
    selected = [
        SelectedCase(
            str(number),
            live=not recorded,
            record=tuple(baseline * 5)[:5] if recorded and kind == "live" else (),
            new=kind == "new",
            edited=kind == "edited",
            has_old_version=kind == "edited" and not recorded,
            asks=True,
            history=() if recorded or kind in ("new", "edited") else history,
            history_is_current=kind == "current",
        )
        for number, (_, baseline, history, kind) in enumerate(cases)
    ]
    rules = rules if recorded else against_live_baseline(rules)
    evidence_of = {case.id: Evidence() for case in selected}
    scheduler = Scheduler(selected, evidence_of, rules)
    while trials := [trial for order in iter(scheduler.next_order, None) for trial in order]:
        stops = rng and rng.random() < 0.2
        for case_id, side, index, purpose in rng.sample(trials, rng.randint(1, len(trials))) if stops else trials:
            script, evidence = cases[int(case_id)][side is Side.BASELINE], evidence_of[case_id]
            stored = evidence.old_version if purpose is Purpose.OLD_VERSION else evidence.side(side)
            stored[index] = script[index % len(script)]
            scheduler.trial_ended(case_id)
        scheduler = Scheduler(selected, evidence_of, rules) if stops else scheduler
    return decide(selected, evidence_of, rules), evidence_of


def played(evidence_of):
    return sum(len(it.draft) + len(it.baseline) + len(it.old_version) for it in evidence_of.values())


@given(CASES, st.integers(1, 3), st.booleans(), st.integers())
def test_stopping_and_resuming_anywhere_gives_the_same_verdict(cases, repeat, recorded, seed):
    rules = Rules(len(cases), repeat=repeat, max_trials=300)
    whole, evidence_of = play(cases, rules, recorded=recorded)
    assume(played(evidence_of) < 299)  # which trials a limit cuts off depends on their order
    assert play(cases, rules, recorded=recorded, rng=random.Random(seed))[0] == whole


@given(CASES, st.booleans())
def test_an_outage_never_blocks_and_a_pass_has_measured_every_case(cases, recorded):
    rules = Rules(len(cases))
    decision, evidence_of = play(cases, rules, recorded=recorded)
    if not decision.blocks and not decision.unknowns:
        assert all(any(trial.has_result for trial in evidence.draft.values()) for evidence in evidence_of.values())
    sound = [([t if t is PASS else OUTAGE for t in draft], *rest) for draft, *rest in cases]
    assert play(sound, replace(rules, min_score=1.0), recorded=recorded)[0].blocks == []


@given(st.lists(st.tuples(st.sampled_from([PASS, FAIL, CRASH]), HISTORY), min_size=1, max_size=12))
def test_no_history_however_wrong_blocks_a_draft_that_does_what_main_does(agents):
    cases = [([trial], [trial], history, "current") for trial, history in agents]
    assert play(cases, Rules(len(cases)))[0].blocks == []


@given(CASES, st.integers(1, 40))
def test_only_the_first_look_goes_beyond_the_limit(cases, limit):
    decision, evidence_of = play(cases, Rules(len(cases), max_trials=limit))
    assert decision.finished
    assert all(evidence.draft for evidence in evidence_of.values())
    assert played(evidence_of) <= max(limit, 2 * len(cases))
