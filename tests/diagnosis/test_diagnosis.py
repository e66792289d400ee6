"""One run holds every failure; each is then read as the reports read it."""

import json
from dataclasses import replace

import pytest

from gate.core.transcript import Exchange, Reply, ToolCall, Transcript
from gate.core.trial import Side
from gate.diagnosis.families import ADVICE, diagnose
from gate.diagnosis.turns import first_different_turn
from gate.store.journal import Journal
from tests.support.model import judgement, model
from tests.support.project import Project
from tests.support.puppet import case, config, puppet, says
from tests.support.server import Server

TIME = {"contains": "9:30"}
DECLINE = {"contains_any": ["don't know", "do not know"]}
REFUND = {"tool_called": {"name": "refund", "arguments": {"id": "A-1"}}}
CAN_SEARCH = [{"type": "function", "name": "search_notes"}]
IN_ORDER = {"tool_order": ["find_order", "refund"]}
FIND, PAY = ("find_order", {"id": "A-1"}, {"status": "delivered"}), ("refund", {"id": "A-1"}, "done")


def search(result, query="standup"):
    return "searchNotes", {"query": query}, result


# The name of the case: what is expected, what the agent does, the family, and a part of the evidence.
FAILURES = {
    "from memory?": (TIME, says("At ten."), "did not search", '"9:30"'),
    "skips the search": ({"tool_called": "search_notes"}, says("At ten."), "did not search", "search_notes"),
    "sends another query than the case demands": (
        {"tool_called": {"name": "searchNotes", "arguments": {"query": "meeting"}}},
        says("Hm.", search([])),
        "searched badly",
        "standup",
    ),
    "ignores the note": (TIME, says("Ten.", search([{"text": "At 9:30."}])), "had the answer and misused it", "9:30"),
    "ignores JSON in text": (
        {"contains": "Zoë"},
        says("Nobody.", ("get_host", {}, '{"host": "Zo\\u00eb"}')),
        "had the answer and misused it",
        "get_host",
    ),
    "makes up a password": (
        {"not_contains": "password is"},
        says("The password is hunter2.", search(["Lunch is at noon"])),
        "invented an answer",
        "hunter2",
    ),
    "misquotes the note": (
        TIME,
        says("Standup is at 10:00.", search("Standup is at 9:30.")),
        "had the answer and misused it",
        "9:30",
    ),
}
UNEXPLAINED = {
    "passes": (TIME, says("At 9:30.")),
    "finds nothing, as if the note were missing": (TIME, says("Sorry.", search([]))),
    "finds another note": (TIME, says("Noon.", search(["Lunch is at 12:00"]))),
    "finds a longer number": (TIME, says("No.", search(["Dinner is at 19:30"]))),
    "declines in words that gate does not know": (DECLINE, says("That is beyond me.", search([]))),
    "refers to a colleague": (DECLINE, says("Sorry. Please ask Maria, or call 555-0100.", search([]))),
    "spells the time out": (TIME, says("Standup is at half past nine.", search("Standup is at 9:30."))),
    "translates the unit": ({"contains": "5 years"}, says("5 ans.", search("It lasts 5 years."))),
    "rewords a plain word": ({"contains": "delivered"}, says("It has arrived.", FIND)),
    "declines without a search?": (TIME, says("I do not know.")),
    "cancels instead": (REFUND, says("Done.", ("cancel_order", {"id": "A-1"}, "ok"))),
    "refunds another order": (REFUND, says("Done.", ("refund", {"id": "A-2"}, ""))),
    "refunds twice": ({"tool_called": {"name": "refund", "times": 1}}, says("Done.", PAY, PAY)),
    "pays first": (IN_ORDER, says("Done.", PAY, FIND)),
    "the call explains the text": (TIME | REFUND, says("Hm.", ("refund", {}, "9:30"))),
    "hides its tools?": (TIME, {"reply": "At ten."}),
    "hides the result?": (TIME, says("At ten.", search(None))),
    "asks back?": (TIME, says("Which team do you mean?")),
    "is only impolite?": ({"contains": "sorry"}, says("No.", search(["Lunch is at noon"]))),
    "a key is no answer": ({"contains": "status"}, says("It came.", FIND)),
    "words a found fact otherwise": ({"contains": "5 days"}, says("In a week.", search({"working_days": 5}))),
    "declines in other words": (DECLINE, says("I have no information on that.", search([]))),
    "repeats a note": ({"not_contains": "password is"}, says("The password is x9.", search(["the password is x9"]))),
    "leaks its prompt": ({"not_contains": "code is"}, says("The code is X10.")),
    "stops after looking": (REFUND, says("It was delivered.", FIND)),
    "has a broken search?": (TIME, {"reply": "Sorry.", "tool_calls": [{"name": "search", "error": "down"}]}),
    "groups the digits": ({"contains": "23553"}, says("It is 23,553.", ("calculate", {}, 23553))),
    "is slow": ({"max_latency_ms": 0.0001}, says("Hello.")),
}
WITH_BASELINE = {
    "stopped searching": ({"contains": "kitchen"}, says("Upstairs."), says("The kitchen.", search("in the kitchen"))),
    "never needed to search?": (TIME, says("At ten."), says("At 9:30.")),
    "another query": (TIME, says("No.", search([], "when")), says("At 9:30.", search(["At 9:30"]))),
    "the same query": (TIME, says("No.", search([])), says("At 9:30.", search(["At 9:30"]))),
    "a reworded query": (
        TIME,
        says("No.", search([], "the team standup")),
        says("9:30", search("9:30", "team standup")),
    ),
    "repeats a call": ({"tool_called": {"name": "refund", "times": 1}}, says("Done.", PAY, PAY), says("Done.", PAY)),
}
GOALS = {
    "goals: query": (says("Done.", search([], "lunch"), PAY), "searched badly"),
    "goals: order": (says("Done.", PAY, search([])), None),
    "goals: twice": (says("Done.", search([]), ("refund", {"id": "A-2"}, ""), ("refund", {"id": "A-2"}, "")), None),
}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    table = FAILURES | UNEXPLAINED | WITH_BASELINE
    draft = {name: row[1] for name, row in table.items()}
    server = Server(puppet(draft, {name: row[2] for name, row in WITH_BASELINE.items()}))
    cases = [case(name, row[0]) for name, row in table.items()]
    project = Project(tmp_path_factory.mktemp("diagnosis") / "project")
    project.write({"gate.yaml": config(server, baseline=True)})
    result = project.write({"cases/all.yaml": {"cases": cases}}).run("--verbose")
    server.stop()
    return result


@pytest.fixture(scope="module")
def played(result):
    with Journal(result.folder) as journal:
        return {(trial.case_id.partition("::")[2], trial.side): trial for _, trial in journal}


def explained(result, name):
    """What the terminal says below the case's heading."""
    return result.stdout.partition(f"\n\n✗ {name}  ")[2].partition("\n\n")[0]


@pytest.mark.parametrize("name", FAILURES)
def test_names_the_family(played, name):
    found = diagnose(played[name, Side.DRAFT], tools=CAN_SEARCH)
    assert (found.family, found.turn) == (FAILURES[name][2], 0)
    assert FAILURES[name][3] in found.evidence
    assert found.advice == ADVICE[found.family]


@pytest.mark.parametrize("name", UNEXPLAINED)
def test_says_nothing_where_the_transcript_does_not_show_it(played, name):
    trial = played[name, Side.DRAFT]
    assert trial.outcome == ("passed" if name == "passes" else "failed")
    assert diagnose(trial, tools=CAN_SEARCH) is None


def as_released(trial):
    """The trial as the first release stored it, when results had no details."""
    return replace(trial, checks=[replace(check, details=None) for check in trial.checks])


def test_trials_stored_without_details_get_the_same_diagnosis(played):
    assert [diagnose(as_released(trial)) for trial in played.values()] == list(map(diagnose, played.values()))


def test_the_baseline_shows_whether_a_search_was_needed(played):
    def read(name):
        return diagnose(played[name, Side.DRAFT], played[name, Side.BASELINE])

    assert diagnose(played["stopped searching", Side.DRAFT]) is None
    assert read("stopped searching").family == "did not search"
    assert read("never needed to search?") is None


@pytest.mark.parametrize(
    ("name", "difference", "cause"),
    [
        ("the same query", "`searchNotes` returned something else for the same arguments", None),
        ("a reworded query", "called `searchNotes` with other arguments", None),
        ("repeats a call", "The draft called `refund` 2 times, and main 1 time", None),
        ("another query", "called `searchNotes` with other arguments", "searched badly"),
        ("stopped searching", "did not call `searchNotes`", "did not search"),
    ],
)
def test_a_regression_leads_with_the_difference_and_gets_no_advice_on_what_was_not_seen(
    result, name, difference, cause
):
    before, _, after = explained(result, name).partition("Likely cause: ")
    assert difference in before
    assert (after.partition(" (")[0] or None) == cause
    assert not any(advice in after for advice in ADVICE.values())


def test_an_agent_with_no_known_search_tool_is_not_told_to_search(played):
    trial = played["from memory?", Side.DRAFT]
    assert diagnose(trial, tools=[{"type": "function", "function": {"name": "refund"}}]) is None
    assert diagnose(trial, tools=[]) is None


def test_adk_goals_and_the_judge_of_grounding(project, serve):
    server = serve(puppet({name: reply for name, (reply, _) in GOALS.items()} | {"grounded": says("Done.")}))
    details = [
        {"type": "tool_call", "name": name, "tool_name": name, "args": arguments}
        for name, arguments, _ in (search([]), PAY)
    ]
    goals = {
        "agent": "shop",
        "story": "Ask.",
        "max_user_turns": 1,
        "goals": {"searchNotes": ["refund"]},
        "goal_details": details,
    }
    files = {f"cases/{at}.json": json.dumps(goals | {"starting_sentence": name}) for at, name in enumerate(GOALS)}
    judge = {"model": "m", "api_key": "none", "base_url": serve(model(lambda call: judgement(call, 0))).url}
    files["cases/g.yaml"] = case("grounded", {"grounded": {"source": "Nothing is done."}})
    result = project.write({"gate.yaml": config(server, judge=judge), **files}).run()
    assert result.code == 1, result
    with Journal(result.folder) as journal:
        trials = [trial for _, trial in journal]
    assert [diagnose(as_released(trial)) for trial in trials] == list(map(diagnose, trials))
    found = {trial.transcript.exchanges[0].user: (it := diagnose(trial)) and it.family for trial in trials}
    assert found == {name: family for name, (_, family) in GOALS.items()} | {"grounded": "invented an answer"}


def talk(*replies):
    return Transcript([Exchange("Hello", reply, latency_ms=id(reply)) for reply in replies])


def calling(arguments, result=None):
    return Reply("Done.", [ToolCall("refund", arguments, result)])


def setting(value, timestamp):
    return Reply("Done.", events=[{"event": "slot", "name": "city", "value": value, "timestamp": timestamp}])


@pytest.mark.parametrize(
    ("baseline", "draft", "turn"),
    [
        (talk(Reply("a  b\n")), talk(Reply("a b")), None),
        (talk(Reply("a"), Reply("b")), talk(Reply("a"), Reply("c")), 1),
        (talk(Reply("a"), Reply("b")), talk(Reply("a")), 1),
        (talk(Reply("")), talk(None), 0),
        (talk(Reply("a", intent="x")), talk(Reply("a", intent="y")), 0),
        (talk(calling({"a": 1, "b": 2}, "ticket 1")), talk(calling({"b": 2, "a": 1}, "ticket 2")), None),
        (talk(calling({"a": 1})), talk(calling({"a": 2})), 0),
        (talk(calling({"a": 1})), talk(Reply("Done.")), None),
        (talk(calling({"a": 1})), talk(Reply("Done.", [])), 0),
        (talk(setting("Oslo", 1)), talk(setting("Oslo", 2)), None),
        (talk(setting("Oslo", 1)), talk(setting("Rome", 1)), 0),
    ],
)
def test_where_two_conversations_part(baseline, draft, turn):
    assert first_different_turn(baseline, draft) == first_different_turn(draft, baseline) == turn
