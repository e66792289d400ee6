"""The order of the tests against a recorded baseline."""

from collections import Counter
from collections.abc import Sequence

from gate.core import rounding
from gate.core.run import Finding, Rule
from gate.core.text import count
from gate.core.trial import Outcome, Side
from gate.verdict.evidence import Rules, TrialSummary, first_trials, majority
from gate.verdict.findings import Findings
from gate.verdict.first_look import first_look
from gate.verdict.new_cases import settle_new_case
from gate.verdict.rounds import confirm
from gate.verdict.rounds.confirm import Proof
from gate.verdict.rounds.drop import ScoreDrop, check_score_drop
from gate.verdict.track import PlannedTrial, Stages, Steps, Track
from gate.verdict.unmeasured import let_main_try_again, main_passes_nothing


class RoundsProcedure:
    def __init__(self, tracks: Sequence[Track], rules: Rules) -> None:
        self.tracks, self.rules = tracks, rules
        self._drop, self._finished = ScoreDrop(Proof.DISMISSED), False

    def stages(self) -> Stages:
        rules = self.rules
        had_first_look = yield {track.case.id: first_look(track, rules) for track in self.tracks}
        # Only first trials pick the suspects, so that later ones are independent of the choice.
        aspects = {track: confirm.worse_aspects(*self._first(track)) for track in self.tracks if not track.case.new}
        suspects = Counter(track.case.shard for track in aspects if aspects[track])
        stage = {
            track.case.id: self._settle(track, aspects.get(track, []), suspects[track.case.shard] * rules.shards)
            for track in self.tracks
        }
        if not ((yield stage) and had_first_look) or rules.partial:
            return
        yield from let_main_try_again(self.tracks, rules)
        # Extra rounds of all cases are expensive, so they come last, and are skipped once a case has regressed.
        may_play = not any(track.regressed for track in self.tracks)
        while (drop := check_score_drop(self.tracks, rules, may_play=may_play)).state is Proof.OPEN:
            if not (yield {track.case.id: _play_up_to(track, drop.rounds) for track in drop.tracks}):
                return
        self._drop, self._finished = drop, True

    def findings(self) -> Findings:
        found = Findings(looks_worse=not self._finished)
        if self._finished:
            found.main_passes_nothing = main_passes_nothing(self.tracks, self.rules)
        if self._drop.state is Proof.PROVEN:
            drop = rounding.number(self._drop.size, 0, self.rules.max_score_drop)
            text = f"the score dropped by {drop} across {count(len(self._drop.tracks), 'case')}"
            found.blocks.append(Finding(Rule.DROP, text))
        elif self._drop.state is Proof.UNDECIDED:
            found.unknowns.append("scores look lower across the selection, and errors kept us from settling it")
        return found

    def _first(self, track: Track) -> tuple[Sequence[TrialSummary], Sequence[TrialSummary]]:
        draft, baseline = (first_trials(track.evidence.side(side), self.rules.repeat) for side in Side)
        return draft, baseline if track.case.live else track.case.record

    def _settle(self, track: Track, aspects: list[str], suspects: int) -> Steps:
        draft, baseline = self._first(track)
        track.looked_worse = track.cut_short = bool(aspects)
        if track.case.new or track.case.edited:
            yield from settle_new_case(track)
        if aspects:
            while (test := self._confirm(track, aspects, suspects)).state is Proof.OPEN:
                yield from _play_up_to(track, test.trials)
            track.regressed, track.undecided = test.state is Proof.PROVEN, test.state is Proof.UNDECIDED
            track.cut_short = False
        elif track.case.new:
            return
        elif majority(baseline) is Outcome.ERROR:
            track.undecided = any(trial.outcome is Outcome.FAILED for trial in draft)
        elif majority(baseline) is Outcome.FAILED and majority(draft) is Outcome.PASSED:
            yield from _play_up_to(track, 2)
            track.fixed = _both_sides_agree_on_fix(track)

    def _confirm(self, track: Track, aspects: list[str], suspects: int) -> confirm.Confirmation:
        rules, evidence = self.rules, track.evidence
        if track.case.live:
            return confirm.against_live(evidence, aspects, rules.repeat, rules.case_budget / suspects)
        # The record both picks the suspect and serves as evidence, so the budget is split among all selected cases.
        alpha = rules.case_budget / rules.selected
        return confirm.against_record(evidence, track.case.record, aspects, rules.repeat, alpha)


def _play_up_to(track: Track, trials: int) -> Steps:
    sides = list(Side) if track.case.live else [Side.DRAFT]
    orders = (
        [PlannedTrial(track.case.id, side, index) for side in sides if index not in track.evidence.side(side)]
        for index in range(trials)
    )
    if missing := list(filter(None, orders)):
        yield missing


def _both_sides_agree_on_fix(track: Track) -> bool:
    baseline = track.case.record or list(track.evidence.baseline.values())
    passes = sum(trial.outcome is Outcome.PASSED for trial in track.evidence.draft.values())
    failures = sum(trial.outcome is Outcome.FAILED for trial in baseline)
    return min(passes, failures) >= 2 and 2 * failures > sum(trial.has_result for trial in baseline)
