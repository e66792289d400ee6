import base64
import json
import shutil

import pytest

from gate.agents.watsonx.settings import WatsonxSettings
from tests.support.model import judgement, model
from tests.support.project import ROOT
from tests.support.server import Response
from tests.support.watsonx import KEY, TOKEN_PATHS, Does, Orchestrate, events

THREE_TURNS = {"turns": ["one", "two", {"user": "three", "expect": {"equals": "one two three"}}]}


def echo(heard):
    return " ".join(heard.said)


def run(project, server, cases, *, rest=None, **settings):
    agent = {"type": "watsonx", "url": f"{server.url}/instances/one", "agent": "order_desk", "api_key": "${WXO}"}
    agent |= {"token_url": server.url + TOKEN_PATHS["ibm_cloud"], **settings}
    config = {"agent": {key: value for key, value in agent.items() if value}, **(rest or {})}
    named = [{"name": name, **case} for name, case in cases.items()]
    return project.write({"gate.yaml": config, "cases/a.yaml": {"cases": named}}).run(env={"WXO": KEY})


def written(result):
    return result.output + "".join(path.read_text() for path in result.folder.iterdir())


@pytest.mark.parametrize(
    ("settings", "hosting"),
    [({"api": "runs"}, "ibm_cloud"), ({"api": "chat"}, "mcsp"), ({"username": "ana", "token_url": None}, "cpd")],
)
def test_threads_tools_context_and_intents(project, serve, settings, hosting):
    def agent(heard):
        if heard.said == ["tools"]:
            return Does("Found.", [("find_order", {"id": "A-1"}, {"status": "sent"}), ("refund", {"id": "A-1"}, "ok")])
        answers = {"context": json.dumps(heard.context), "route": "`claims_inquiry`.", "leak": f"It is {heard.token}"}
        return answers.get(heard.said[0]) or echo(heard)

    server = serve(service := Orchestrate(agent))
    cases = {
        "thread": THREE_TURNS,
        "another thread": THREE_TURNS,
        "tools": {"turns": ["tools"], "expect": {"tool_order": ["find_order", "refund"], "equals": "Found."}},
        "context": {
            "turns": ["context"],
            "variables": {"user": "ana"},
            "expect": {"equals": '{"shop": 7, "user": "ana"}'},
        },
        "route": {"turns": ["route"], "expect": {"intent": "claims_inquiry", "tool_not_called": "refund"}},
        "leak": {"turns": ["leak"], "expect": {"contains": "It is"}},
    }
    result = run(
        project, server, cases, **{"token_url": server.url + TOKEN_PATHS[hosting], "context": {"shop": 7}, **settings}
    )
    assert result.code == 0, result
    (reply,) = [
        trial["transcript"]["exchanges"][0]["reply"] for trial in result.trials if "::tools" in trial["case_id"]
    ]
    assert [(call["name"], call["result"]) for call in reply["tool_calls"]] == [
        ("find_order", {"status": "sent"}),
        ("refund", '"ok"'),
    ]
    assert reply["first_token_ms"] > 0
    (token,) = service.tokens  # one exchange serves every conversation
    assert token not in written(result)
    assert sum("/agents?" in asked.path for asked in server.requests) == 1


@pytest.mark.parametrize(("life", "refused"), [({"expires_in": 0}, False), ({"uses": 1}, True)])
def test_a_token_is_renewed_and_no_message_is_heard_twice(project, serve, life, refused):
    server = serve(service := Orchestrate(echo, **life))
    result = run(project, server, {"thread": THREE_TURNS})
    assert (result.code, len(result.trials)) == (0, 1), result
    assert list(service.threads.values()) == [["one", "two", "three"]]
    assert max(service.tokens.values()) == 1
    assert sum("/runs" in asked.path for asked in server.requests) == (5 if refused else 3)


def test_v1_chat_keeps_its_thread_and_refuses_what_it_cannot_do(project, serve):
    server = serve(Orchestrate(echo))
    result = run(project, server, {"one": THREE_TURNS, "two": THREE_TURNS}, api="chat_v1")
    assert result.code == 0, result
    heard = len(server.requests)
    result = run(project, server, {"tools": {"turns": ["hi"], "expect": {"tool_not_called": "pay"}}}, api="chat_v1")
    assert (result.code, len(server.requests)) == (2, heard), result
    with pytest.raises(ValueError, match="cannot choose an environment"):
        WatsonxSettings(type="watsonx", url=server.url, agent="a", api="chat_v1", environment="live")


def test_a_service_with_only_the_route_for_runs(project, serve):
    def service(asked):
        if asked.path != "/instances/one/v1/orchestrate/runs?stream=true" or asked.json["agent_id"] != "order_desk":
            return Response({}, 404)
        step = {"type": "tool_calls", "tool_calls": [{"name": "pay", "args": {}}]}
        return events(("run.step.delta", {"step_details": [step]}), ("message.created", {"message": {"content": "Ok"}}))

    server, cases = serve(service), {"a": {"turns": ["hi"], "expect": {"equals": "Ok", "tool_called": "pay"}}}
    result = run(project, server, cases, api_key=None)
    assert result.code == 0, result
    result = run(project, server, cases, api_key=None, api="chat")
    assert result.code == 3, result
    assert "try another `api`" in " ".join(result.output.split())


def test_the_example_plays_draft_against_live(project, serve):
    def agent(heard):
        if len(heard.said) == 1:
            return "What is your order number?"
        tools = [("find_order", {"id": "A-17"}, {}), ("refund", {"id": "A-17", "reason": "It arrived broken"}, {})]
        return Does("Refunded within 5 days.", tools if heard.environment == "live" else tools[::-1])

    def answer(call):
        return judgement(call) if call.ids("c") else "Order A-17, it arrived broken. [END]"

    server, models = serve(Orchestrate(agent)), serve(model(answer))
    shutil.copytree(ROOT / "examples/watsonx", project.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".gate"))
    project.env = {"WXO_URL": server.url, "WXO_API_KEY": KEY, "WXO_TOKEN_URL": server.url + TOKEN_PATHS["ibm_cloud"]}
    result = project.run(env={"JUDGE_MODEL": "m", "JUDGE_BASE_URL": models.url, "OPENAI_API_KEY": "k"})
    assert result.code == 1, result
    assert {name: case["change"] for name, case in result.cases.items()} == {
        "refund": "regressed",
        "I want a refund.": "unchanged",
    }
    assert result.cases["refund"]["why"] == "called `refund` before `find_order`"


def test_a_broken_stream_is_an_error_of_the_right_kind(project, serve):
    half = ("message.delta", {"delta": {"content": [{"text": "fine"}]}})
    choice = {"response_type": "option", "description": "Which, fine?", "options": [{"label": "Card"}]}
    streams = {
        "cut": lambda: events(half),
        "failed": lambda: events(half, ("run.failed", {"error": "tool blew up"})),
        "empty": lambda: events(("done", {})),
        "page": lambda: Response("<html>fine</html>"),
        "choice": lambda: events(("message.created", {"message": {"role": "assistant", "content": [choice]}})),
        "handover": lambda: Does("fine", [("transfer_to_billing", {}, "")]),
    }
    server = serve(Orchestrate(lambda heard: streams[heard.said[0]](), environments=()))
    cases = {name: {"turns": [name], "expect": {"contains": "fine"}} for name in streams}
    cases["choice"]["expect"] = {"equals": "Which, fine?\n- Card"}
    cases["handover"]["expect"] = {"intent": "billing"}
    result = run(project, server, dict(reversed(cases.items())), intent="tool")
    assert result.code == 3, result
    kinds = {
        trial["case_id"].split("::")[1]: trial["error"]["kind"] if trial["error"] else trial["outcome"]
        for trial in result.trials
    }
    assert kinds == {
        "cut": "unavailable",
        "failed": "crashed",
        "empty": "bad_reply",
        "page": "bad_reply",
        "choice": "passed",
        "handover": "passed",
    }


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"agent": "order_dsk"}, 'did you mean "order_desk"?'),
        ({"environment": "live"}, 'has no environment "live"; deploy it first'),
        ({"api_key": "a-wrong-key-000"}, "check `api_key`"),
    ],
)
def test_a_wrong_setting_cannot_tell_and_says_why(project, serve, settings, said):
    server = serve(Orchestrate(echo, environments=("draft",)))
    result = run(project, server, {"thread": THREE_TURNS}, **settings)
    assert result.code == 3, result
    assert said in " ".join(result.output.split())
    assert "a-wrong-key-000" not in written(result)
    assert sum(asked.path == TOKEN_PATHS["ibm_cloud"] for asked in server.requests) == 1


def test_a_failing_token_service_is_no_evidence_against_the_agent(project, serve):
    result = run(project, serve(lambda asked: Response("down", 500)), {"thread": THREE_TURNS})
    assert result.code == 3
    assert {trial["error"]["kind"] for trial in result.trials} == {"unavailable"}


@pytest.mark.parametrize(
    ("url", "key", "service"),
    [
        ("https://api.eu-de.watson-orchestrate.cloud.ibm.com/instances/1", "k", "https://iam.cloud.ibm.com/"),
        ("https://api.dl.watson-orchestrate.ibm.com/instances/1", "k", "https://iam.platform.saas.ibm.com/"),
        (
            "https://api.dl.watson-orchestrate.ibm.com/instances/1",
            base64.b64encode(b"k2:a").decode(),
            "https://account-iam.",
        ),
    ],
)
def test_the_address_tells_the_token_service(url, key, service):
    assert WatsonxSettings(type="watsonx", url=url, agent="a", api_key=key).token_service[1].startswith(service)


def test_the_key_of_an_unknown_host_has_no_default_token_service():
    with pytest.raises(ValueError, match="add `hosting` or `token_url`"):
        WatsonxSettings(type="watsonx", url="http://127.0.0.1:1", agent="a", api_key="k")


def said(text, *, later=False, **more):
    flag = {"additional_properties": {"display_properties": {"is_async": later}}}
    return {"role": "assistant", "content": [{"response_type": "text", "text": text}], **flag, **more}


def with_flow(polls):
    """A service whose agent starts a flow. Each look at the thread gets the next of `polls`, and then the last."""
    placeholder = said("Working on it", later=True, id="m-2")
    delta = {"delta": {"content": "Working on it"}}
    service = Orchestrate(lambda _: events(("message.delta", delta), ("message.created", {"message": placeholder})))
    earlier = [said("An old answer"), {"role": "user", "content": "refund"}, placeholder]

    def respond(asked):
        if not asked.path.endswith("/v1/orchestrate/threads/t-1/messages"):
            return service(asked)
        poll = polls.pop(0) if len(polls) > 1 else polls[0]
        return poll if isinstance(poll, Response) else earlier + poll

    return respond


def test_a_flow_that_answers_later_is_waited_for(project, serve):
    steps = [{"step_details": [{"type": "tool_calls", "tool_calls": [{"id": "c", "name": "refund", "args": {}}]}]}]
    notes = [said("A new flow has started."), said("Step 1 of 2", later=True)]
    server = serve(with_flow([notes, Response("", 503), [*notes, said("Refunded", step_history=steps)]]))
    result = run(
        project, server, {"a": {"turns": ["refund"], "expect": {"equals": "Refunded", "tool_called": "refund"}}}
    )
    assert (result.code, len(result.trials)) == (0, 1), result


def test_a_flow_that_never_answers_is_an_error(project, serve):
    cases = {"a": {"turns": ["refund"], "expect": {"not_contains": "sorry"}}}
    result = run(project, serve(with_flow([[]])), cases, rest={"limits": {"timeout": 0.3}})
    assert (result.code, result.trials[-1]["error"]["kind"]) == (3, "timeout"), result


def test_the_german_region_has_its_own_token_service():
    url = "https://api.germanywestcentral.watson-orchestrate.ibm.com/instances/one"
    settings = WatsonxSettings(type="watsonx", url=url, agent="a", api_key=base64.b64encode(b"k2:abcdef").decode())
    assert settings.token_service[1] == "https://account-iam.azure.westus3.platform.saas.ibm.com/api/2.0/apikeys/token"
