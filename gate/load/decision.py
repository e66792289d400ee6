"""Compares a load test's figures with its limits."""

from gate.config.load import LoadSettings
from gate.core.errors import FaultKind
from gate.core.load import LatencyStats, LoadResult, LoadTest
from gate.core.rounding import percent
from gate.core.run import Finding, Rule
from gate.core.text import count
from gate.reports.load_wording import millis

_NOT_REACHED = {FaultKind.UNREACHABLE, FaultKind.REJECTED, FaultKind.QUOTA}  # the agent was never put under load
_ERRORS_WITHOUT_LIMIT = 0.05  # with more, the requests that failed could have decided the p95
_LOOP_PASSES = 10  # a request waits for gate's event loop about this often, and meets its lag each time
_START_UP_MS = 100  # a shorter one is not worth a warning
_WARM_UP = "leave it out with --warm-up or `load.warm_up`"


def decide(result: LoadResult, settings: LoadSettings, *, accept: bool) -> None:
    """Add the blocks, the unknowns and the warnings to `result`."""
    for test in result.tests:
        checks = _LimitChecks(result, test, settings)
        checks.errors()
        if test.answered:
            checks.time("p95", test.latency_ms, settings.max_p95_ms)
            checks.time("first-token p95", test.first_token_ms, settings.max_first_token_p95_ms)
            checks.checks()
            checks.slowdown(accept)
            checks.caveats()


class _LimitChecks:
    def __init__(self, result: LoadResult, test: LoadTest, settings: LoadSettings) -> None:
        self._result = result
        self._test = test
        self._settings = settings
        self._prefix = f'load test "{test.name}": ' if len(result.tests) > 1 else "under load, "

    def _block(self, text: str, *, accepted: bool = False) -> None:
        (self._result.accepted if accepted else self._result.blocks).append(Finding(Rule.LOAD, self._prefix + text))

    def _unknown(self, text: str) -> None:
        self._result.unknowns.append(self._prefix + text)

    def _warn(self, text: str) -> None:
        self._result.warnings.append(self._prefix + text)

    def errors(self) -> None:
        test, limit = self._test, self._settings.max_error_rate
        if test.stopped:
            self._unknown(f"the test ended early: {test.stopped}")
        if not test.errors:
            if not test.requests and not test.stopped:
                self._unknown("no request ended, so nothing was measured")
            return
        commonest = test.error_examples[next(iter(test.errors_by_kind))]
        failed = f"{test.errors:,} of {count(test.requests, 'request')} failed ({percent(test.error_rate, limit)})"
        if not test.answered and (limit in (None, 1) or test.errors_by_kind.keys() <= _NOT_REACHED):
            if not test.stopped:
                self._unknown(f"no request was answered: {commonest}")
        elif limit is not None:
            if test.error_rate > limit + 1e-12:
                self._block(f"{failed}, over the limit of {percent(limit, limit)}: {commonest}")
        elif test.error_rate > _ERRORS_WITHOUT_LIMIT:
            self._unknown(f"{failed}, too many to trust the times; `load.max_error_rate` sets what is allowed")
        else:
            self._warn(f"{failed}: {commonest}")

    def time(self, name: str, spread: LatencyStats | None, limit: float | None) -> None:
        if limit is None:
            return
        if spread is None or spread.p95 is None:
            self._unknown(f"the limit on the {name} could not be tested: no reply was streamed")
        elif spread.p95 > limit:
            over = f"the {name} is {millis(spread.p95, limit)}, over the limit of {millis(limit, limit)}"
            overhead, start_up = self._test.strain, self._test.start_up
            if overhead.bottleneck and spread.p95 - _LOOP_PASSES * overhead.lag_ms <= limit:
                self._unknown(f"{over}, but gate's own delay could explain that")
            elif start_up and start_up.requests and (start_up.p95_without or 0) <= limit:
                self._unknown(f"{over}, but the start-up of the agent's processes could explain that; {_WARM_UP}")
            else:
                self._block(over)

    def checks(self) -> None:
        test, limit = self._test, self._settings.max_failed_rate
        if limit is not None and not test.checked:
            self._unknown("`load.max_failed_rate` could not be tested: no check could be evaluated")
        if not test.failed_checks:
            return
        rate = test.failed_checks / test.checked
        failed = (
            f"{test.failed_checks:,} of {count(test.checked, 'conversation')} failed a check ({percent(rate, limit)})"
        )
        if limit is None:
            self._warn(f"{failed}: {test.failed_check_example}")
        elif rate > limit + 1e-12:
            self._block(f"{failed}, over the limit of {percent(limit, limit)}: {test.failed_check_example}")

    def slowdown(self, accept: bool) -> None:
        by_state = {found.state: found for found in reversed(self._test.slowdowns)}
        found = next((by_state[state] for state in ("confirmed", "open", "unconfirmed") if state in by_state), None)
        if found is None:
            return
        limit = self._settings.max_slowdown or 0
        slower = f"{percent(found.change, limit)} slower than the baseline's"
        if found.state == "confirmed":
            margin = percent(limit, limit)
            text = f"the {found.percentile} is {slower} (margin {margin}), and slower in all {len(found.rounds)} rounds"
            self._block(text, accepted=accept)
        elif found.state == "open":
            self._unknown(f"the {found.percentile} looks {slower}, and the rounds to confirm it could not be finished")
        else:
            old, new = found.rounds[0]
            first = f"{millis(new)} against the baseline's {millis(old)}"
            self._warn(f"the {found.percentile} was {first}, which further rounds did not confirm")

    def caveats(self) -> None:
        test, workload = self._test, self._test.workload
        if test.strain.bottleneck:
            own = f"{percent(test.strain.cpu)} of a core, and a lag of {millis(test.strain.lag_ms)}"
            self._warn(
                f"gate itself was a bottleneck ({own}), so the times overstate the agent's;"
                " lower the load, or use a machine that is less busy"
            )
        start_up, p95 = test.start_up, test.latency_ms.p95 or 0
        if start_up and start_up.p95_without and p95 > 2 * start_up.p95_without + _START_UP_MS:
            self._warn(
                f"the p95 holds the start-up of the agent's processes, and is {millis(start_up.p95_without)}"
                f" without it; {_WARM_UP}"
            )
        if start_up and start_up.unsent:
            self._warn(
                "the agent's process exits after it answers, so it is started for each message;"
                f" {count(start_up.unsent, 'message')} that met one as it exited went uncounted"
            )
        if test.conversations == 1 and not test.stopped:
            self._warn("one conversation is no load; give the case more, or set `load.users` and `load.requests`")
        if workload.rate and test.most_at_once >= workload.users:
            self._warn(
                f"all {count(workload.users, 'user')} were busy at once; the wait for a free one is in the times"
            )
        if not workload.rate and test.most_at_once < 0.8 * workload.users and not test.stopped:
            self._warn(
                f"at most {test.most_at_once:,} of {count(workload.users, 'user')} talked at once, as the first had"
                " finished before the last began; ask for more requests"
            )
        if not_played := max(0, len(test.cases) - test.conversations):
            self._warn(f"{not_played:,} of {count(len(test.cases), 'case')} never had a turn; ask for more requests")
