"""The order of the tests against a live baseline, and what they found."""

from collections import Counter
from collections.abc import Sequence

from gate.core import rounding
from gate.core.run import Finding, Rule
from gate.core.text import count
from gate.verdict import case_test
from gate.verdict.assurance import assurance
from gate.verdict.crashes import CrashTest
from gate.verdict.evidence import Rules
from gate.verdict.findings import Findings
from gate.verdict.first_look import first_look
from gate.verdict.looks import Look
from gate.verdict.new_cases import settle_new_case
from gate.verdict.rise_findings import note_rise
from gate.verdict.rises import Measure, RiseTest
from gate.verdict.suite_test import SuiteTest
from gate.verdict.track import Stages, Steps, Track
from gate.verdict.unmeasured import let_main_try_again, main_passes_nothing


class Procedure:
    def __init__(self, tracks: Sequence[Track], rules: Rules) -> None:
        assert rules.look
        self._tracks, self._rules, self._look = tracks, rules, Look.named(rules.look, rules.selected)
        # New cases stay out, or a pull request could dilute a drop by adding some.
        on_main = sorted((it for it in tracks if it.case.live and not it.case.new), key=lambda it: it.case.id)
        self._played = [track for track in on_main if not track.case.same_as_main]
        self._same = [track for track in on_main if track.case.same_as_main]
        self._crashes = CrashTest(self._played, rules.crash_budget)
        self._suite = SuiteTest(self._played, self._same, self._look, rules.case_budget, rules.max_score_drop)
        self._rises: list[RiseTest] = []

    def stages(self) -> Stages:
        yield {track.case.id: self._begin(track) for track in self._tracks}
        yield from self._confirm_suspects()
        if self._rules.partial:
            return
        yield from let_main_try_again(self._tracks, self._rules)
        self._rises = [self._cost_test(), self._rise_test("latency_ms", self._rules.max_latency_increase)]
        if main_passes_nothing(self._tracks, self._rules):
            return
        # These are cheap, so they go before the suite can use up the limit. Its trials may give them more to go on.
        short_tests = [self._crashes.stages, *(rise.stages for rise in self._rises)]
        for test in (*short_tests, self._suite.pass_rate_stages, self._suite.score_stages, *short_tests):
            if not self._is_proven_worse():
                yield from test()

    def findings(self) -> Findings:
        found = Findings()
        if self._rules.partial or not (self._played or self._same):
            return found
        found.main_passes_nothing = main_passes_nothing(self._tracks, self._rules)
        if not any(track.regressed for track in self._played):  # such a case's pairs would prove these as well
            self._note_suite_and_crashes(found)
        if not found.main_passes_nothing and (failing := sum(track.main_now_fails for track in self._played)):
            found.warnings.append(
                f"main now fails {count(failing, 'case')} that it passed in its history, so a regression could not show"
                " there; check the agent's keys and the services that it needs"
            )
        for rise in self._rises:
            note_rise(found, rise, is_final=not self._is_proven_worse())
        if not (self._is_proven_worse() or found.main_passes_nothing):
            found.assurance = assurance(self._played, self._same, self._suite.odds())
            found.looks_worse = (
                any(track.cut_short and any(track.on_draft.failures.values()) for track in self._played)
                or self._crashes.looks_worse()
                or self._suite.looks_worse()
                or any(rise.is_above_limit() for rise in self._rises)
            )
        return found

    def _begin(self, track: Track) -> Steps:
        case = track.case
        track.cut_short = True
        yield from first_look(track, self._rules)
        if case.new or case.edited:
            yield from settle_new_case(track)
        if case.live and not (case.new or case.same_as_main):
            yield from case_test.check_for_fix(track)
            yield from case_test.screen(track, self._look)
        if track.suspicion:
            yield from case_test.confirm(track, self._look, self._rules.case_budget, case_test.OPENING_PAIRS)
        track.cut_short = False

    def _confirm_suspects(self) -> Stages:
        """The suspects of a shard divide its part of the budget. A case that was not screened counts as one."""
        shares = Counter(track.case.shard for track in self._played if track.suspicion or track.cut_short)
        alphas = {
            track: self._rules.case_budget / self._rules.shards / shares[track.case.shard]
            for track in self._played
            if track.suspicion
        }
        yield {track.case.id: self._confirm(track, alpha) for track, alpha in alphas.items()}
        for track, alpha in alphas.items():
            track.regressed = bool(track.suspicion and track.suspicion.is_proven(alpha))

    def _confirm(self, track: Track, alpha: float) -> Steps:
        track.cut_short = True
        yield from case_test.confirm(track, self._look, alpha)
        track.cut_short = False

    def _is_proven_worse(self) -> bool:
        return any(track.regressed for track in self._played) or self._crashes.is_proven() or self._suite.is_proven()

    def _cost_test(self) -> RiseTest:
        """Tokens stand in for dollars where main's model has no price."""
        cost, tokens = (self._rise_test(measure, self._rules.max_cost_increase) for measure in ("cost", "tokens"))
        must_be_priced = cost.limit is not None and cost.is_hidden_by_draft()
        return cost if cost.levels() or must_be_priced else tokens

    def _rise_test(self, measure: Measure, limit: float | None) -> RiseTest:
        return RiseTest(self._played, self._same, measure, limit, self._rules.false_block_rate)

    def _note_suite_and_crashes(self, found: Findings) -> None:
        if self._crashes.is_proven():
            pairs = self._crashes.pairs()
            on_main, on_draft = map(sum, zip(*pairs, strict=True))
            text = f"the draft crashed in {on_draft:,} of {count(len(pairs), 'conversation')}, and main in {on_main:,}"
            found.blocks.append(Finding(Rule.CRASHES, text))
        elif self._crashes.undecided:
            found.unknowns.append("the draft seems to crash more than main, and errors kept us from settling it")
        if self._suite.is_proven():
            size, name, cases = self._suite.drop()
            drop = rounding.number(size, 0, self._rules.max_score_drop)
            found.blocks.append(Finding(Rule.DROP, f"the {name} dropped by {drop} across {count(cases, 'case')}"))
        elif self._suite.undecided:
            found.unknowns.append("scores look lower across the selection, and errors kept us from settling it")
