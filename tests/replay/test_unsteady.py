"""Drafts that follow main's recordings and are worse all the same."""

import pytest
import yaml

from tests.replay.conftest import HELLO, played, same
from tests.support import replayed_shop as shop
from tests.support.model import Says, model
from tests.support.server import Response

SIX = [HELLO | {"name": f"hello {number}"} for number in range(6)]
# Every fifth reply goes wrong, counted over all processes. It begins late, so that the first cases pass.
NOW_AND_THEN = """
plain = reply
def reply(request):
    text = plain(request)
    with open(os.environ["TOOL_LOG"] + ".count", "a") as file:
        file.write("x")
        file.flush()
        if file.tell() > 8 and file.tell() %% 5 == 0:
            %s
    return text
"""


@pytest.mark.parametrize("fault", ["return 'Sorry'", "raise ValueError('now and then')"])
def test_a_draft_whose_own_code_fails_now_and_then_is_played_live_in_every_case(repo, fault):
    repo.start(cases=SIX, limits={"max_trials": 12, "concurrency": 1})
    result = repo.change(code=NOW_AND_THEN % fault)
    assert (same(result), len({trial["case_id"] for trial in played(result, "draft")})) == ([], 6), result
    assert "the draft does not always do the same" in result.stdout


@pytest.mark.parametrize("key", ["''", "'sk-a-placeholder-of-its-own'"])
def test_a_draft_that_sends_another_key_or_none_is_not_the_same(repo, key):
    repo.start(cases=[HELLO])
    assert same(repo.change()) == ["hello"]
    assert same(repo.change(code=f"\nos.environ['OPENAI_API_KEY'] = {key}")) == []


def test_a_limit_on_latency_also_holds_for_a_small_delay_in_the_drafts_own_code(repo):
    repo.start(cases=[HELLO], policy={"max_latency_increase": 0.5}, limits={"max_trials": 60, "concurrency": 1})
    assert repo.project.gate("history", "update").code == 0
    result = repo.change(
        code="\nimport time\nplain = reply\ndef reply(request):\n time.sleep(0.2)\n return plain(request)"
    )
    assert [block["rule"] for block in result.run["blocks"]] == ["max_latency_increase"], result


def test_a_change_cannot_get_past_a_cost_limit_by_lowering_the_prices(project, serve):
    server = serve(model(lambda call: Says("ok", tokens=(100 * len(call.messages[0]["content"]), 0))))
    shop.commit_with_history(project, server, policy={"max_cost_increase": 0.5})
    settings = yaml.safe_load((project.path / "gate.yaml").read_text()) | {"prices": {"m": {"input": 1, "output": 1}}}
    project.pull_request({"gate.yaml": settings, **shop.notes(**{name: 5 * it for name, it in shop.NOTES.items()})})
    result = project.run("--base", "main")
    assert [block["rule"] for block in result.run["blocks"]] == ["max_cost_increase"], result


def test_max_errors_does_not_excuse_errors_in_all_that_differs_from_main(project, serve):
    server = serve(model(lambda call: Response("", 401) if "changed" in call.text else "ok"))
    shop.commit_with_history(project, server, policy={"max_errors": 5})
    project.pull_request(shop.notes(refunds="changed"))
    result = project.run("--base", "main")
    assert (result.code, "so the change was not measured" in result.stdout) == (3, True), result
