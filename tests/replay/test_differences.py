"""What must never pass for the same as main, and what differs by nature and so must."""

import json
from datetime import UTC, datetime

import pytest

from tests.proxy.conftest import FUNCTION
from tests.replay.conftest import HELLO, ORDER, played, replay_warnings, same, shop_model
from tests.support.model import Says
from tests.support.providers import provider

ONE, OTHER = "0b5f3c1e-7a42-4d0e-9c55-3f1a2b6d8e90", "7d9e1a20-11c3-4f6b-8a7d-5e2c4b9f0a13"
IMPORTS = "\nimport random, time, uuid\nfrom datetime import datetime, timedelta, timezone\n"


def prompt(expression):
    """Code that builds the prompt anew for each message."""
    return (
        f"{IMPORTS}plain = reply\ndef reply(request):\n global PROMPT\n PROMPT = {expression}\n return plain(request)\n"
    )


def sending(**changes):
    """Code that changes the body of each request."""
    return f"\nsend = post\ndef post(variable, path, body): return send(variable, path, body | {changes!r})\n"


def with_tool(*properties):
    schema = {"type": "object", "properties": {name: {"type": "string"} for name in properties}}
    return sending(tools=[{"type": "function", "function": {"name": "find_order", "parameters": schema}}])


def with_header(name, value):
    opener = "urllib.request.install_opener(opener := urllib.request.build_opener())"
    return f"{IMPORTS}{opener}\nopener.addheaders = [({name!r}, {value})]"


def then(statement):
    """Code that works on `text`, the agent's reply."""
    return f"{IMPORTS}plain = reply\ndef reply(request):\n text = plain(request)\n {statement}\n return text\n"


DIFFERENT = {
    "model": ("", sending(model="gpt-4o-mini")),
    "temperature": (sending(temperature=0), sending(temperature=0.1)),
    "tool schema": (with_tool("id"), with_tool("number")),
    "order of a schema's properties": (with_tool("reason", "id"), with_tool("id", "reason")),
    "gateway's header": (with_header("x-route", "'cheap'"), with_header("x-route", "'dear'")),
    "client's timeout": (with_header("x-stainless-timeout", "'600'"), with_header("x-stainless-timeout", "'1'")),
    "written time": (prompt("'We open at 10:00'"), prompt("'We open at 11:00'")),
    "written date": (prompt("'Sale ends 2020-01-01'"), prompt("'Sale ends 2020-01-02'")),
    "constant UUID": (prompt(repr(ONE)), prompt(repr(OTHER))),
    "constant UUID made random": (prompt(repr(ONE)), prompt("str(uuid.uuid4())")),
    "random UUID made constant": (prompt("str(uuid.uuid4())"), prompt(repr(ONE))),
    "two UUIDs made one": (prompt("f'{uuid.uuid4()} {uuid.uuid4()}'"), prompt("f'{(it := uuid.uuid4())} {it}'")),
    "tomorrow for today": (prompt("f'{datetime.now():%F}'"), prompt("f'{datetime.now() + timedelta(2):%F}'")),
    "format of the time": (prompt("f'{datetime.now():%H:%M}'"), prompt("f'{datetime.now():%H:%M:%S}'")),
    "reply": ("", then("text += '!'")),
    "further call": ("", then("chat([], 'Hello')")),
    "call left out": (then("chat([], 'Hello')"), ""),
    "slow code": ("", then("time.sleep(0.6)")),
}
ALIKE = {
    "time": prompt(
        "f'It is {datetime.now(timezone.utc).isoformat()} or {time.time()}, {datetime.now():%A, %B %d, %Y}'"
    ),
    "UUID": prompt("f'Ticket {uuid.uuid4()}, of tenant " + ONE + ", due at 10:00'"),
    "conversation and folder": prompt("f'{request[\"conversation_id\"]} in {os.getcwd()}/docs'"),
    "request's id": with_header("x-request-id", "str(random.random())"),
}


@pytest.mark.parametrize("name", DIFFERENT)
def test_a_change_is_played_live(repo, name):
    on_main, in_draft = DIFFERENT[name]
    result = repo.start(on_main, [HELLO]).change(code=in_draft)
    assert (result.code, same(result), replay_warnings(result)) == (0, [], []), result
    assert (len(played(result, "draft")) > 0, played(result, "draft", ["replay"])) == (True, [])


def test_the_log_says_that_gate_refused_the_call_of_a_replay_that_differed(repo):
    result = repo.start("", [HELLO]).change(code=DIFFERENT["further call"][1])
    assert result.text("agent-draft.log").startswith("--- gate ends a replay that differs")


@pytest.mark.parametrize("name", ALIKE)
def test_what_varies_by_nature_is_no_difference_and_is_put_into_the_replies(repo, name):
    """The model repeats the prompt, and the agent insists on that."""
    result = repo.start(ALIKE[name] + "\n" + then("assert PROMPT in text").replace("plain", "varied"), [ORDER]).change()
    assert (result.code, same(result), len(result.requests)) == (0, ["order"], 2), result


def test_a_written_time_is_a_difference_even_if_it_was_that_time(repo):
    now = datetime.now(UTC)
    on_main, in_draft = (prompt(repr(f"We open at {now:%H:%M}:{second}")) for second in ("00", "30"))
    assert same(result := repo.start(on_main, [HELLO]).change(code=in_draft)) == [], result


def test_a_recording_from_another_day_is_replayed_with_the_present_date(repo):
    """These two time zones are 26 hours apart."""
    repo.project.own_process = True
    repo.start(prompt("f'{datetime.now():%A, %d %B %Y, %H:%M}'"), [HELLO]).change(env={"TZ": "EAST-14"})
    recorded = repo.server.requests[0].json["messages"][0]["content"]
    result = repo.change(env={"TZ": "WEST+12"})
    assert (same(result), result.requests) == (["hello"], []), result
    assert recorded.rpartition(",")[0] not in result.trials[0]["transcript"]["exchanges"][0]["reply"]["text"]


def test_another_upstream_is_a_difference(repo):
    other = repo.serve(provider(shop_model))
    result = repo.start().change(agent=FUNCTION | {"env": {"OPENAI_BASE_URL": f"{other.url}/v1"}})
    assert (result.code, same(result), len(other.requests) > 0) == (0, [], True), result


def test_a_change_that_undoes_a_fix_does_not_match_the_past(repo):
    def script(seen):
        return "Welcome" if "Be kind" in seen.system else "Go away"

    repo.start(cases=[HELLO], script=script, limits={}).change()
    repo.change_main("\nPROMPT = 'Be kind'")
    result = repo.change(code="")
    assert (result.code, same(result), result.cases["hello"]["change"]) == (1, [], "regressed"), result


def test_an_old_recording_counts_once_main_has_replayed_it(repo):
    repo.start().change()
    repo.change_main("\n# main has moved on")
    result = repo.change()
    assert (result.code, same(result), result.requests) == (0, ["hello", "order"], []), result
    assert all(subject["history_is_current"] for subject in json.loads(result.text("plan.json"))["subjects"])


RANDOM_TOOL = f"{IMPORTS}def run(name): return f'parcel-{{random.randrange(10**8, 10**9)}}'"
IGNORING = FUNCTION | {"proxy": {"ignore": [r"parcel-\d+"]}}


def test_a_random_tool_is_named_once_with_the_remedy(repo):
    result = repo.start(RANDOM_TOOL, [HELLO, ORDER, ORDER | {"name": "again", "variables": {"api": "gemini"}}]).change()
    assert (result.code, same(result)) == (0, ["hello"]), result
    (warning,) = replay_warnings(result)
    assert 'changes from "parcel-' in warning
    assert "`proxy.ignore` on main" in warning


def test_only_main_can_say_what_is_ignored(repo):
    assert same(repo.start(RANDOM_TOOL).change(agent=IGNORING)) == ["hello"]
    repo.project.git("checkout", "-q", "main")
    assert same(repo.start(RANDOM_TOOL, agent=IGNORING).change()) == ["hello", "order"]


def test_a_change_that_turns_the_proxy_on_cannot_hide_behind_its_ignore(repo):
    repo.start(prompt("'Be kind'"), [HELLO], agent=FUNCTION | {"proxy": False})
    result = repo.change(code=prompt("'Be rude'"), agent=FUNCTION | {"proxy": {"ignore": [r"Be \w+"]}})
    assert (result.code, same(result)) == (0, []), result


def test_a_pattern_can_name_a_field(repo):
    code = sending(seed=0).replace("0}", "random.randrange(10**9)}") + IMPORTS
    result = repo.start(code, [HELLO], agent=FUNCTION | {"proxy": {"ignore": [r'"seed": \d+']}}).change()
    assert same(result) == ["hello"], result


def test_masked_values_are_compared_and_never_stored(repo):
    repo.start(prompt("'Card 4111-1111'"), [HELLO], lambda _: "Welcome", mask=[r"\d{4}-\d{4}"])
    assert same(repo.change()) == ["hello"]
    changed = repo.change(code=prompt("'Card 4222-2222'"))
    assert same(changed) == []
    stored = [*(repo.project.path / ".gate").rglob("*.json*"), changed.folder / "trials.jsonl"]
    assert len(stored) > 2
    assert not any("4111-1111" in file.read_text() or "sk-test-" in file.read_text() for file in stored)


def test_a_reply_with_a_masked_value_is_not_replayed(repo):
    """Replayed as it is stored, it would hide that the draft no longer blanks the number itself."""
    repo.start(
        then("text = text.replace('4111-1111', '***')"), [HELLO], lambda _: "Welcome 4111-1111", mask=["4111-1111"]
    )
    result = repo.change(code="")
    assert (same(result), len(played(result, "draft")) > 0) == ([], True), result
    assert "holds a masked value" in replay_warnings(result)[0]


AROUND = """

plain = reply
def reply(request):
    post("DIRECT", "/chat/completions", {"model": "gpt-4o", "messages": [{"role": "user", "content": "Is it safe?"}]})
    return {"reply": plain(request), "usage": {"input_tokens": 200, "output_tokens": 40}}
"""


@pytest.mark.parametrize("on_main", [AROUND, ""], ids=["on both sides", "in the draft"])
def test_an_agent_that_reports_calls_around_the_proxy_is_played_live(repo, on_main):
    repo.start(on_main, [HELLO])
    result = repo.change(code=AROUND, env={"DIRECT": f"{repo.server.url}/v1"})
    assert (result.code, same(result)) == (0, []), result
    assert ["did not pass through the proxy" in it for it in replay_warnings(result)] == [True] * bool(on_main)
    assert result.run["spend"]["agent"]["input_tokens"] == 100 * len(result.requests)


def test_an_agent_that_reports_what_the_proxy_saw_is_replayed_at_no_cost(repo):
    repo.start(then("text = {'reply': text, 'usage': {'input_tokens': 100, 'output_tokens': 20, 'cost': 5}}"), [HELLO])
    repo.change()
    result = repo.change()
    assert (same(result), result.run["spend"]) == (["hello"], {}), result


def test_an_agent_that_calls_no_model_has_no_recording(repo):
    result = repo.start("\ndef reply(request): return 'Welcome'", [HELLO]).change()
    assert (result.code, same(result), len(played(result, "draft")) > 0) == (0, [], True), result


def test_a_crash_in_a_replay_gets_no_fresh_start(repo):
    crashes_once = then("os.path.exists('crashed') or (open('crashed', 'w').close(), 1 / 0)")
    result = repo.start(cases=[HELLO]).change(code=crashes_once)
    assert (same(result), played(result, "draft")[0]["attempt"]) == ([], 1), result


def test_a_real_tool_in_a_replay_is_never_run_again(repo):
    def script(seen):
        return "Welcome" if seen.results else Says(tools=[("refund", {})])

    case = HELLO | {"mocks": [{"tool": "refund", "returns": "paid"}]}
    repo.start(cases=[case], script=script)
    refunds = "text = {'reply': text, 'tool_calls': [{'name': 'refund', 'result': run('refund')}]}"
    result = repo.change(code=then(f"if request['message'] == 'Hello': {refunds}"))
    assert (result.code, repo.ran()) == (3, ["refund"]), result
    assert "ran refund FOR REAL" in result.run["unknowns"][0]


def test_a_draft_that_goes_around_the_proxy_is_not_replayed_with_mocks(repo):
    case = {"name": "refund", "mocks": [{"tool": "refund", "returns": "paid"}], "turns": [{"user": "Refund it"}]}
    repo.start(cases=[case | {"expect": {"contains": "paid"}}])
    result = repo.change(code=f"\nos.environ['OPENAI_BASE_URL'] = '{repo.server.url}/v1'")
    assert (result.code, same(result), repo.ran()) == (3, [], []), result
