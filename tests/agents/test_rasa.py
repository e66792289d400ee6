import sys

import pytest

from gate.checks.table import check_class
from gate.core.transcript import Exchange, Reply, Transcript
from gate.core.trial import Outcome
from tests.support.judged_checks import shown_to_judge
from tests.support.model import calls, judgement, model
from tests.support.rasa import FakeRasa, action, bot, custom, event, slot
from tests.support.server import Response, unused_url

PAY = {"pay": [slot("payee", "Ann"), custom("action_pay")]}


@pytest.fixture
def port():
    return int(unused_url().rpartition(":")[2])


def config(server, top=None, **agent):
    return {"gate.yaml": {"agent": {"type": "rasa", "url": server.url, **agent}, **(top or {})}}


def cases(top=None, **steps):
    return {**(top or {}), "test_cases": [{"test_case": name, "steps": each} for name, each in steps.items()]}


def says(text, user="pay"):
    return [{"user": user}, {"bot": text}]


def answer(text):
    return {"events": [], "responses": [{"text": text}]}


def outcomes(result):
    return {name: case["outcome"] for name, case in result.cases.items()}


def last_reply(result, name):
    trial = next(trial for trial in result.trials if trial["case_id"].endswith(f"::{name}"))
    return trial["transcript"]["exchanges"][-1]["reply"]


def test_fixtures_metadata_and_the_token_reach_the_server_and_no_output(project, serve):
    server = serve(FakeRasa({"hi": [bot("Hello")]}, token="rasa-secret-token"))
    file = """
        fixtures: [{vip: [{tier: gold}, {pin: "0042"}, {age: 30}]}]
        metadata: [{web: {device: web, at: {a: 1}}}, {phone: {at: {b: 2}}}]
        test_cases:
          - test_case: a
            fixtures: [vip]
            metadata: web
            steps: [{slot_was_set: [{tier: gold}]}, {user: hi}, {user: hi, metadata: phone}, {bot: Hello}]
    """
    agent = config(server, token="rasa-secret-token", headers={"x-team": "bank"})
    agent["gate.yaml"]["agent"]["url"] += "/webhooks/rest/webhook"
    result = project.write(agent | {"cases/t.yml": file}).run()
    assert result.code == 0, result
    fixtures, first, second = (asked.json for asked in server.requests if asked.method == "POST")
    assert fixtures == [slot("tier", "gold"), slot("pin", "0042"), slot("age", 30)]
    assert [first["metadata"], second["metadata"]] == [{"device": "web", "at": at} for at in ({"a": 1}, {"b": 2})]
    assert {asked.headers["x-team"] for asked in server.requests} == {"bank"}
    assert "rasa-secret-token" not in result.output + "".join(path.read_text() for path in result.folder.glob("*.*"))


def test_native_cases_see_intents_tools_and_events(project, serve):
    run = {"tool_name": "rates", "arguments": {"to": "EUR"}, "result": 1.1, "is_error": False}
    script = {
        "pay": [slot("payee", "Ann"), action("action_pay"), action("utter_paid"), bot("Paid.\n\nMore?"), bot("Bye")],
        "rate": [event("tool_executed", source="mcp", **run), event("mcp_tool_executed", **run)],
        "form": [action("pay_form"), event("active_loop", name="pay_form")],
    }
    parsed = {"pay": {"intent": {"name": "pay"}}, "rate": {"commands": [{"command": "start flow", "flow": "rates"}]}}
    case = """
        name: a
        turns:
          - user: pay
            expect:
              intent: pay
              equals: "Paid.\\n\\nMore?\\nBye"
              tool_called: {name: action_pay, arguments: {payee: Ann}}
          - {user: rate, expect: {intent: rates, slot_was_not_set: payee}}
          - form
        expect: {slot_was_set: payee, action_executed: pay_form}
    """
    result = project.write(config(serve(FakeRasa(script, parsed=parsed))) | {"cases/t.yaml": case}).run()
    assert result.code == 0, result
    replies = [exchange["reply"] for exchange in result.trials[0]["transcript"]["exchanges"]]
    assert [[call["name"] for call in reply["tool_calls"]] for reply in replies] == [["action_pay"], ["rates"], []]


def test_a_tracker_may_outgrow_the_limit_of_a_reply(project, serve, port):
    rules = {"pay": [slot("hits", "x" * 800_000), custom("action_pay")]}
    server = serve(FakeRasa(rules, action_port=port))
    file = cases({"stub_custom_actions": {"action_pay": answer("Paid")}}, long=says("Paid") * 4)
    result = project.write(config(server, actions={"port": port}) | {"cases/t.yml": file}).run()
    assert result.code == 0, result


def test_an_exception_that_rasa_hides_is_no_pass(project, serve):
    quiet = [{"user": "boom", "assertions": [{"bot_did_not_utter": {"text_matches": "sorry"}}]}]
    result = project.write(config(serve(FakeRasa({}))) | {"cases/t.yml": cases(a=quiet)}).run()
    assert result.code == 3, result
    assert result.trials[-1]["error"]["kind"] == "crashed"


@pytest.mark.parametrize(("lacks", "remedy"), [({"api": False}, "--enable-api"), ({"token": "other"}, "set `token`")])
def test_no_message_is_sent_where_the_tracker_is_closed(project, serve, lacks, remedy):
    server = serve(FakeRasa(PAY, **lacks))
    result = project.write(config(server) | {"cases/t.yml": cases(a=says("Paid"))}).run()
    assert result.code == 3, result
    assert remedy in result.output
    assert {asked.method for asked in server.requests} == {"GET"}


def test_without_the_tracker_text_is_checked_and_the_rest_refused(project, serve):
    server = serve(FakeRasa({"pay": [bot("Paid.\n\nMore?"), bot("Bye")]}, api=False))
    matching = [{"user": "pay", "assertions": [{"bot_uttered": {"text_matches": "Bye"}}]}]
    file = cases(a=says("Paid.\n\nMore?"), b=says("Bye"), c=says("By"), d=matching)
    project.write(config(server, tracker=False) | {"cases/t.yml": file})
    assert outcomes(project.run()) == {"a": "passed", "b": "passed", "c": "failed", "d": "passed"}

    server.requests.clear()
    top = {"stub_custom_actions": {"b::action_pay": answer("x")}}
    result = project.write({"cases/t.yml": cases(top, a=[{"user": "pay"}, {"utter": "x"}], b=says("x"))}).run()
    assert result.code == 2, result
    assert "does not show events" in result.output
    assert "has stubs" in result.output
    assert not server.requests


def test_against_a_plain_agent_text_is_checked_and_the_unseen_is_an_error(project, serve):
    server = serve(lambda asked: {"reply": "Paid"})
    unseen = [{"user": "pay"}, {"slot_was_not_set": ["payee"]}]
    file = cases(a=says("Paid"), b=says("Pai"), c=unseen, d=[{"bot": "Paid"}, {"user": "pay"}])
    result = project.write(config(server, type="http") | {"cases/t.yml": file}).run()
    assert outcomes(result) == {"a": "passed", "b": "failed", "c": "error", "d": "error"}


def test_stubs_and_mocks_answer_and_an_action_with_neither_is_an_error(project, serve, port):
    server = serve(FakeRasa(PAY | {"loan": [custom("action_loan"), bot("Done")]}, action_port=port))
    stubs = {"action_pay": answer("file") | {"events": [slot("paid", True)]}, "b::action_pay": answer("case")}
    file = cases(
        {"stub_custom_actions": stubs},
        a=[*says("file"), {"slot_was_set": [{"paid": True}]}],
        b=says("case"),
        c=says("Done", "loan"),
    )
    native = """
        cases:
          - name: d
            mocks:
              - {tool: action_pay, when: {payee: Bob}, returns: wrong}
              - {tool: action_pay, when: {payee: Ann}, returns: mocked}
            turns: [{user: pay, expect: {equals: mocked}}]
          - name: e
            mocks: [{tool: action_loan, error: down}]
            mock_all: true
            turns: [pay, {user: loan, expect: {equals: Done}}]
    """
    result = project.write(config(server, actions={"port": port}) | {"cases/t.yml": file, "cases/n.yaml": native}).run()
    assert outcomes(result) == dict.fromkeys("abde", "passed") | {"c": "error"}
    assert "action_loan, which has no stub" in result.output
    [call] = last_reply(result, "b")["tool_calls"]
    assert (call["name"], call["mocked"], call["result"]) == ("action_pay", True, answer("case"))
    assert last_reply(result, "e")["tool_calls"][0]["error"] == "down"


def test_other_actions_are_forwarded(project, serve, port):
    answers = {"action_pay": answer("real"), "action_bug": Response("oops", 500), "action_busy": Response("", 503)}
    real = serve(lambda asked: answers[asked.json["next_action"]])
    script = PAY | {name: [custom(f"action_{name}"), bot("Done")] for name in ("bug", "busy")}
    server = serve(FakeRasa(script, action_port=port))
    top = {"stub_custom_actions": {"b::action_pay": answer("stub")}}
    file = cases(top, a=says("real"), b=says("stub"), c=says("Fixed", "bug"), d=says("Done", "busy"))
    result = project.write(config(server, actions={"port": port, "forward": real.url}) | {"cases/t.yml": file}).run()
    assert outcomes(result) == {"a": "passed", "b": "passed", "c": "failed", "d": "error"}
    assert [asked.json["next_action"] for asked in real.requests].count("action_pay") == 1
    assert not last_reply(result, "a")["tool_calls"][0].get("mocked")
    assert last_reply(result, "c")["tool_calls"][0]["error"] == "500: oops"


def test_an_action_server_that_is_down_is_not_the_bots_failure(project, serve, port):
    agent = config(serve(FakeRasa(PAY, action_port=port)), actions={"port": port, "forward": unused_url()})
    result = project.write(agent | {"cases/t.yml": cases(a=says("real"))}).run()
    assert result.code == 3, result
    assert "the action server at" in result.output


def test_a_stub_that_the_bot_goes_around_is_no_pass(project, serve, port):
    server = serve(FakeRasa({"pay": [custom("action_pay"), bot("Paid")]}))
    file = cases({"stub_custom_actions": {"action_pay": {}}}, a=says("Paid"))
    result = project.write(config(server, actions={"port": port}) | {"cases/t.yml": file}).run()
    assert result.code == 3, result
    assert "without asking gate" in result.output


def test_a_port_that_is_taken_is_named(project, serve):
    server = serve(FakeRasa(PAY))
    agent = config(server, actions={"port": server.server_port})
    result = project.write(agent | {"cases/t.yml": cases(a=says("Paid"))}).run()
    assert result.code == 3, result
    assert "`actions.port`" in result.output


def test_both_sides_share_the_port_and_keep_their_own_action_servers(project, serve, port):
    draft, main = (serve(FakeRasa(PAY, action_port=port)) for _ in range(2))
    real = serve(lambda asked: answer("Paid"))
    program = """
        import http.server, json, os
        class Actions(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.rfile.read(int(self.headers.get("content-length", 0)))
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps({"events": [], "responses": [{"text": "Oops"}]}).encode())
            do_POST = do_GET
        http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Actions).serve_forever()
    """
    baseline = {"baseline": {"agent": {"url": main.url, "actions": {"port": port, "forward": real.url}}}}
    agent = config(draft, baseline, actions={"port": port, "start": [sys.executable, "actions.py"]})
    file = cases({"stub_custom_actions": {"b::action_pay": answer("stub")}}, a=says("Paid"), b=says("stub"))
    result = project.write(agent | {"actions.py": program, "cases/t.yml": file}).run()
    assert {name: case["change"] for name, case in result.cases.items()} == {"a": "regressed", "b": "unchanged"}


def test_a_changed_conftest_selects_the_cases_under_it(project, serve):
    agent = config(serve(FakeRasa({"pay": [bot("Paid")]})))
    files = {"cases/x/t.yml": cases(a=says("Paid")), "cases/y/t.yml": cases(b=says("Paid"))}
    project.commit(agent | files | {"cases/x/conftest.yml": "fixtures: [{f: [{a: 1}]}]"})
    project.pull_request({"cases/x/conftest.yml": "fixtures: [{f: [{a: 2}]}]"})
    assert outcomes(project.run("--base", "main")) == {"a": "passed"}


def test_an_unset_variable_stops_only_a_case_that_needs_it(project, serve):
    agent = config(serve(FakeRasa({"pay": [bot("Paid")]})), {"rasa": {"env": ["PIN"]}})
    project.write(agent | {"cases/t.yml": cases(a=says("Paid"), b=says("Paid", "pin ${PIN}"))})
    assert project.run("a").code == 0
    result = project.run()
    assert result.code == 2, result
    assert "the variable PIN is not set" in result.output


GENERATED = [
    bot("Fixed", "utter_fixed"),
    bot("Reworded", "utter_fee", utter_source="ContextualResponseRephraser", domain_ground_truth="The fee is 2."),
    bot("Found", utter_source="EnterpriseSearchPolicy", search_results=["One.", {"text": "Two."}]),
    bot("Summed up", utter_source="action_summary"),
]


@pytest.mark.parametrize(
    ("kind", "fields", "target"),
    [
        ("grounded", {}, ("Reworded", "The fee is 2.")),
        ("grounded", {"ground_truth": "Given."}, ("Reworded", "Given.")),
        ("grounded", {"utter_source": "EnterpriseSearchPolicy"}, ("Found", "One.\nTwo.")),
        ("grounded", {"utter_source": "action_summary"}, Outcome.ERROR),
        ("relevant", {"utter_source": "action_summary"}, ("Summed up", None)),
        ("relevant", {"utter_name": "utter_fixed"}, Outcome.FAILED),
        ("relevant", {"utter_source": "IntentlessPolicy"}, Outcome.FAILED),
    ],
)
def test_the_message_that_the_judge_is_given(kind, fields, target):
    check = check_class(f"generative_response_is_{kind}")({"threshold": 0.8, **fields})
    found = shown_to_judge(check, Transcript([Exchange("fees?", Reply("", events=GENERATED))]))
    assert getattr(found, "outcome", found) == target


def test_the_generative_assertions_go_to_our_judge(project, serve):
    judge = serve(model(lambda call: judgement(call, 0.7)))
    server = serve(FakeRasa({"fees?": GENERATED}))

    def asks(kind, **fields):
        return [{"user": "fees?", "assertions": [{f"generative_response_is_{kind}": fields}]}]

    file = cases(
        a=asks("grounded", threshold=0.7),
        b=asks("relevant", threshold=0.8, utter_source="action_summary"),
        c=asks("relevant", threshold=0.1, utter_source="IntentlessPolicy"),
    )
    top = {"judge": {"model": "m", "base_url": judge.url}, "prices": {"m": {"input": 1, "output": 1}}}
    result = project.write(config(server, top) | {"cases/t.yml": file}).run()
    assert outcomes(result) == {"a": "passed", "b": "failed", "c": "failed"}
    assert sorted("The fee is 2." in call.text for call in calls(judge)) == [False, True]
    assert [check["actual"] for trial in result.trials for check in trial["checks"]].count("Summed up") == 1
