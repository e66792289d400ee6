import random
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.config.load import LoadSettings
from gate.core.errors import Fault, FaultKind
from gate.core.load import LoadResult, LoadTest, Overhead, Workload
from gate.load.decision import decide
from gate.load.generator import arrivals
from gate.load.overhead import overhead
from gate.load.samples import Samples, spread
from gate.load.slowdown import Margin, rounds_needed, weigh
from gate.reports.html.load import section


def played(latencies, faults=(), name="rush", **fields):
    samples = Samples()
    for number, latency in enumerate(latencies):
        samples.answered(0, number / len(latencies), latency, None)
    for fault in faults:
        samples.failed(0, 1.0, 1.0, fault)
    test = LoadTest(name=name, workload=Workload(users=1, requests=1), seconds=1.0, most_at_once=1, **fields)
    samples.describe(test)
    return test


def outcome(test, **limits):
    result = LoadResult(tests=[test])
    decide(result, LoadSettings(**limits), accept=False)
    return "block" if result.blocks else "unknown" if result.unknowns else "warn" if result.warnings else "pass"


def test_percentiles_go_by_nearest_rank():
    found = spread(range(100, 0, -1))
    assert (found.p50, found.p95, found.p99, found.max, found.mean) == (50, 95, 99, 100, 50.5)
    assert spread([1, 2, 1000]).p95 == 1000


def test_arrivals_keep_the_rate_and_a_ramp_halves_it():
    assert list(arrivals(Workload(users=1, rate=4, duration=1))) == [0, 0.25, 0.5, 0.75]
    ramped = list(arrivals(Workload(users=1, rate=10, duration=6, ramp_up=4)))
    assert [sum(start <= due < start + 2 for due in ramped) for start in (0, 2, 4)] == [5, 15, 20]


@pytest.mark.parametrize(
    ("answers", "kinds", "limits", "expected"),
    [
        (100, [], {"max_p95_ms": 100}, "pass"),
        (100, [], {"max_p95_ms": 99}, "block"),
        (100, [], {"max_first_token_p95_ms": 500}, "unknown"),
        (100, [], {"max_failed_rate": 0.1}, "unknown"),
        (99, ["crashed"], {}, "warn"),
        (99, ["crashed"], {"max_error_rate": 0.01}, "pass"),
        (98, ["crashed"] * 2, {"max_error_rate": 0.01}, "block"),
        (90, ["crashed"] * 10, {"max_p95_ms": 500}, "unknown"),
        (0, ["crashed"], {"max_error_rate": 0.5}, "block"),
        (0, ["crashed"], {"max_error_rate": 1}, "unknown"),
        (0, ["rejected", "unreachable"], {"max_error_rate": 0.5}, "unknown"),
        (0, [], {}, "unknown"),
    ],
)
def test_limits(answers, kinds, limits, expected):
    assert outcome(played([100] * answers, [Fault(FaultKind(kind), "no") for kind in kinds]), **limits) == expected


def test_our_own_delay_is_a_warning_and_never_the_agents_failure():
    assert not overhead(0.4, 3, seconds=5, p50=200).bottleneck
    assert overhead(0.95, 3, seconds=5, p50=200).bottleneck
    assert overhead(0.4, 30, seconds=5, p50=200).bottleneck
    test = played([300] * 10, strain=Overhead(0.99, 20, True))
    assert [outcome(test, max_p95_ms=limit) for limit in (400, 200, 50)] == ["warn", "unknown", "block"]


def confirmed_share(factor, runs):
    noise = random.Random(7)
    margin = Margin(0.1, 10, rounds_needed(0.01, 1))
    confirmed = 0
    for _ in range(runs):
        rounds, state = [], "open"
        while state == "open":
            rounds.append((200 * noise.lognormvariate(0, 0.2), 200 * factor * noise.lognormvariate(0, 0.2)))
            state = weigh("p50", rounds, margin).state
        confirmed += state == "confirmed"
    return confirmed / runs


def test_noise_larger_than_the_margin_seldom_blocks_and_a_real_slowdown_does():
    assert confirmed_share(1, 10_000) <= 0.005  # each of the two percentiles has half of false_block_rate
    assert confirmed_share(2.5, 500) >= 0.98


def test_a_slowdown_of_a_few_milliseconds_is_within_the_margin():
    assert weigh("p50", [(2, 8)] * 9, Margin(0.1, 10, 8)).state == "within_margin"


@given(st.text(), st.lists(st.floats(0, 1e7), max_size=60))
def test_the_section_is_well_formed_whatever_was_said(text, latencies):
    text += "<script>\x00"
    test = played(
        latencies, [Fault(FaultKind.CRASHED, text)], text, checked=1, failed_checks=1, failed_check_example=text
    )
    root = ElementTree.fromstring(section(LoadResult(tests=[test], limits={"max_p95_ms": 100})))
    assert root.find(".//script") is None
    assert len(root.findall(".//figure")) == (3 if latencies else 1)
