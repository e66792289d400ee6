"""One run holds every failure; each is then read as the reports read it."""

import json
from dataclasses import replace

import pytest

from gate.core.transcript import Exchange, Reply, ToolCall, Transcript
from gate.core.trial import Side
from gate.diagnosis.families import diagnose
from gate.diagnosis.turns import first_different_turn
from gate.store.journal import Journal
from tests.support.model import judgement, model
from tests.support.project import Project
from tests.support.puppet import case, config, puppet, says
from tests.support.server import Server

TIME = {"contains": "9:30"}
DECLINE = {"contains_any": ["don't know", "do not know"]}
REFUND = {"tool_called": {"name": "refund", "arguments": {"id": "A-1"}}}
IN_ORDER = {"tool_order": ["find_order", "refund"]}
FIND, PAY = ("find_order", {"id": "A-1"}, {"status": "delivered"}), ("refund", {"id": "A-1"}, "done")

MAIL = ("send_mail", {}, "sent")


def search(result):
    return "searchNotes", {"query": "standup"}, result


# The name of the case: what is expected, what the agent does, the family, and a part of the evidence.
FAILURES = {
    "from memory?": (TIME, says("At ten."), "did not search", '"9:30"'),
    "skips the search": ({"tool_called": "search_notes"}, says("At ten."), "did not search", "search_notes"),
    "finds nothing": (TIME, says("Sorry.", search([])), "searched badly", "found nothing"),
    "is told of no results": (TIME, says("Sorry.", search("No results found.")), "searched badly", "found nothing"),
    "finds another note": (TIME, says("Noon.", search(["Lunch is at 12:00"])), "searched badly", 'not return "9:30"'),
    "finds a longer number": (TIME, says("No.", search(["Dinner is at 19:30"])), "searched badly", "9:30"),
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
    "answers from nothing": (DECLINE, says("It is blue.", search({"hits": []})), "invented an answer", "nothing"),
    "cancels instead": (REFUND, says("Done.", ("cancel_order", {"id": "A-1"}, "ok")), "wrong tool", "cancel_order"),
    "does the forbidden": ({"tool_not_called": "refund"}, says("Done.", PAY), "wrong tool", "refund"),
    "another order": (REFUND, says("Done.", ("refund", {"id": "A-2"}, "")), "wrong arguments", "id = A-2, not A-1"),
    "one wrong leg": (
        {"tool_called": {"name": "book", "arguments": {"to": "Oslo", "legs": [{"no": "X1"}, {"no": "X2"}]}}},
        says("Done.", ("book", {}, ""), ("book", {"to": "Oslo", "legs": [{"no": "X1"}, {"no": "X3"}]}, "")),
        "wrong arguments",
        "got legs[1].no = X3, not X2",
    ),
    "no arguments": (REFUND, says("Done.", ("refund", {}, "")), "wrong arguments", "no id"),
    "pays first": (IN_ORDER, says("Done.", PAY, FIND), "wrong order", "`refund` before `find_order`"),
    "never looks": (IN_ORDER, says("Done.", PAY), "wrong order", "without calling `find_order`"),
    "the call explains the text": (TIME | REFUND, says("Hm.", ("refund", {}, "9:30")), "wrong arguments", "no id"),
}
UNEXPLAINED = {
    "passes": (TIME, says("At 9:30.")),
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
    "does several other things": (REFUND, says("Done.", ("cancel_order", {}, ""), ("send_mail", {}, ""))),
    "only thinks": (REFUND, says("Hm.", ("think", {}, ""))),
    "refunds one of two": (
        {"tool_called": [{"name": "refund", "arguments": {"id": order}} for order in ("A-1", "A-2")]},
        says("Done.", PAY),
    ),
    "is slow": ({"max_latency_ms": 0.0001}, says("Hello.")),
}
WITH_BASELINE = {
    "stopped searching": ({"contains": "kitchen"}, says("Upstairs."), says("The kitchen.", search("in the kitchen"))),
    "never needed to search?": (TIME, says("At ten."), says("At 9:30.")),
    "acts for a look-up": ({"tool_called": "find_order"}, says("Done.", PAY), says("It came.", FIND)),
    "looks for an action": (REFUND, says("It came.", FIND), says("Done.", PAY)),
    "keeps only the mail": (REFUND, says("Sent.", MAIL), says("Done.", MAIL, PAY)),
}
GOALS = {
    "goals: arguments": (says("Done.", FIND, ("refund", {"id": "A-2"}, "")), "wrong arguments"),
    "goals: order": (says("Done.", PAY, FIND), "wrong order"),
    "goals: tool": (says("Done.", FIND, ("cancel_order", {"id": "A-1"}, "")), "wrong tool"),
}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    table = FAILURES | UNEXPLAINED | WITH_BASELINE
    draft = {name: row[1] for name, row in table.items()} | {"now": says("Done.", PAY)}
    server = Server(puppet(draft, {name: row[2] for name, row in WITH_BASELINE.items()}))
    cases = [case(name, row[0]) for name, row in table.items()]
    turns = [{"user": "now", "expect": expect} for expect in ({"tool_not_called": "refund"}, REFUND)]
    project = Project(tmp_path_factory.mktemp("diagnosis") / "project")
    project.write({"gate.yaml": config(server, baseline=True)})
    result = project.write({"cases/all.yaml": {"cases": [*cases, {"name": "too early", "turns": turns}]}}).run()
    server.stop()
    with Journal(result.folder) as journal:
        return {(trial.case_id.partition("::")[2], trial.side): trial for _, trial in journal}


@pytest.mark.parametrize("name", FAILURES)
def test_names_the_family(played, name):
    found = diagnose(played[name, Side.DRAFT])
    assert (found.family, found.turn) == (FAILURES[name][2], 0)
    assert FAILURES[name][3] in found.evidence


@pytest.mark.parametrize("name", UNEXPLAINED)
def test_says_nothing_where_the_transcript_does_not_show_it(played, name):
    trial = played[name, Side.DRAFT]
    assert trial.outcome == ("passed" if name == "passes" else "failed")
    assert diagnose(trial) is None


def as_released(trial):
    """The trial as the first release stored it, when results had no details."""
    return replace(trial, checks=[replace(check, details=None) for check in trial.checks])


def test_trials_stored_without_details_get_the_same_diagnosis(played):
    assert [diagnose(as_released(trial)) for trial in played.values()] == list(map(diagnose, played.values()))


def test_a_tool_that_is_due_later_was_called_in_the_wrong_order(played):
    assert diagnose(played["too early", Side.DRAFT]).family == "wrong order"


def test_the_baseline_shows_whether_a_search_was_needed(played):
    def read(name):
        return diagnose(played[name, Side.DRAFT], played[name, Side.BASELINE])

    assert diagnose(played["stopped searching", Side.DRAFT]) is None
    assert read("stopped searching").family == "did not search"
    assert read("never needed to search?") is None


def test_the_baseline_shows_which_tool_stood_in_for_the_wanted_one(played):
    names = ("acts for a look-up", "looks for an action", "keeps only the mail")
    found = [diagnose(played[name, Side.DRAFT], played[name, Side.BASELINE]) for name in names]
    assert [each and each.evidence for each in found] == ["called `refund`, and not `find_order`", None, None]


def test_an_agent_with_no_search_tool_is_not_told_to_search(played):
    trial = played["from memory?", Side.DRAFT]
    assert diagnose(trial, tools=[{"type": "function", "function": {"name": "refund"}}]) is None
    assert diagnose(trial, tools=[{"type": "function", "name": "search_notes"}]).family == "did not search"


def test_adk_goals_and_the_judge_of_grounding(project, serve):
    server = serve(puppet({name: reply for name, (reply, _) in GOALS.items()} | {"grounded": says("Done.")}))
    details = [
        {"type": "tool_call", "name": n, "tool_name": n, "args": {"id": "A-1"}} for n in ("find_order", "refund")
    ]
    goals = {
        "agent": "shop",
        "story": "Ask.",
        "max_user_turns": 1,
        "goals": {"find_order": ["refund"]},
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
    found = {trial.transcript.exchanges[0].user: diagnose(trial).family for trial in trials}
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
