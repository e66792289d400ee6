"""A pull request could hide its change behind these settings, so loosening them weakens the tests."""

import pytest

from tests.support.bots import config

AGENT = config()["gate.yaml"]["agent"]


def ignoring(*patterns):
    return {"agent": AGENT | {"proxy": {"ignore": list(patterns)}}}


def trials(most):
    return {"limits": {"max_trials": most}}


@pytest.mark.parametrize(
    ("old", "new", "details"),
    [
        ({}, trials(4), ["limits.max_trials goes from 120 to 4"]),
        (trials(500), {}, ["limits.max_trials goes from 500 to 120"]),
        (trials(50), {}, []),
        ({}, trials(500), []),
        (ignoring("a+"), ignoring("a+", ".*"), ['`proxy.ignore` gains ".*"']),
        (ignoring("a+", "b+"), ignoring("b+"), []),
        ({}, {"targets": {"local": ignoring(".*")["agent"]}}, ['`proxy.ignore` gains ".*"']),
        ({}, {"history": {"dir": "elsewhere"}}, ["`history` changed"]),
    ],
)
def test_a_looser_setting_is_listed_and_can_block(main, old, new, details):
    strict = {"policy": {"weakened_tests": "block"}}
    main.start(**old, **strict)
    result = main.gate(config(**new, **strict), env={"OPENAI_BASE_URL": "http://127.0.0.1:1/v1"})
    assert [weakening["detail"] for weakening in result.run["weakened"]] == details
    assert result.code == (1 if details else 0)
