"""Patterns that quoting or shortening would hide from a plain search."""

import json

import pytest

from gate.core.secrets import Mask
from tests.support.model import judgement, model

CARD = "4111111111111111"
MASK = Mask(str, [r"\b\d{16}\b", "Zoë Roe 😀", 'Bob "B" Roe'])


@pytest.mark.parametrize("depth", range(4))
@pytest.mark.parametrize("text", [f"card\n{CARD}", f"card\t{CARD}", "to Zoë Roe 😀", 'to Bob "B" Roe'])
def test_a_match_is_found_however_often_it_was_quoted(text, depth):
    for _ in range(depth):
        text = json.dumps(text)
    masked = MASK(text)
    assert "***" in masked
    assert "4111" not in masked
    assert "Roe" not in masked


def test_escapes_and_ellipses_that_hide_nothing_stay():
    text = json.dumps({"path": "C:\\new", "lines": "é\nb \ud800"}) + " Wait…"
    assert MASK(text) == MASK.reason(text) == text
    assert MASK("I count 1234…") == "I count 1234…"


def test_the_start_of_a_match_goes_from_a_reason():
    assert MASK.reason('said "card\\n41111111…", not "Zoë R…"') == 'said "card\n***…", not "***…"'


def test_no_part_of_a_match_reaches_a_span_a_score_or_an_item(project, langfuse, serve):
    call = {"name": "pay", "arguments": {"note": f"a\n{CARD}"}, "result": json.dumps({"note": f"a\n{CARD}"})}
    agent = serve(lambda _: {"reply": f"card\n{CARD}", "tool_calls": [call]})
    judge = {"model": "judge", "base_url": serve(model(lambda asked: judgement(asked, [1.0]))).url}
    expect = {"tool_called": {"name": "pay", "arguments": {"note": "b"}}}
    cases = [{"name": "quoted", "turns": [{"user": "pay", "expect": expect}], "criteria": ["Pays"]}]
    for width in range(88, 128, 8):  # a reason is cut inside one of these numbers
        turn = {"user": "pay", "expect": {"equals": f"{'x' * width} {CARD} and more"}}
        cases.append({"name": f"cut {width}", "turns": [turn]})
    config = {"agent": {"type": "http", "url": agent.url}, "judge": judge, "langfuse": {"mask": r"\b\d{16}\b"}}
    hub = langfuse()
    result = project.write({"gate.yaml": config, "cases/all.yaml": {"cases": cases}}).run()
    assert (result.run["warnings"], len(hub.roots())) == ([], len(result.trials)), result
    assert "1111111…" in str(result.trials)
    assert b"4111111" not in hub.everything()
