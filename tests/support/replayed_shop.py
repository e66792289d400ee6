"""A small agent behind the model proxy, with main's history, so that a pull request to it is replayed."""

from tests.support.bots import answers, case, suite
from tests.support.model import model

AGENT = """
import json, os, pathlib, urllib.request

NOTES = json.loads((pathlib.Path(__file__).parent / "answers.txt").read_text())

def reply(request):
    body = {"model": "m", "messages": [{"role": "system", "content": NOTES[request["message"]]}, *request["messages"]]}
    url, headers = os.environ["OPENAI_BASE_URL"] + "/chat/completions", {"content-type": "application/json"}
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as response:
        text = json.load(response)["choices"][0]["message"]["content"]
    return {"reply": text, "tool_calls": [{"name": "find_note", "arguments": {}}]}
"""
NOTES = {"hours": "ok", "refunds": "ok", "wifi": "no idea"}  # main passes all but wifi
CASES = [case("hours", critical=True), case("refunds"), case("wifi")]
REFACTOR = {"agent/bot.py": AGENT + "# tidied\n"}
_UPSTREAMS = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL")


def notes(**changed):
    return answers(**NOTES | changed)


def repeating_model():
    """A server's `respond`: a scripted model that repeats the note which the agent sends it, for $0.12 a call."""
    return model(lambda call: call.messages[0]["content"])


def commit_with_history(project, server, **settings):
    agent = {"type": "python", "function": "agent.bot:reply", "proxy": True}
    config = {"agent": agent, "prices": {"m": {"input": 1000, "output": 1000}}, "limits": {"concurrency": 2}}
    project.env |= dict.fromkeys(_UPSTREAMS, server.url) | {"OPENAI_API_KEY": "sk-of-the-test"}
    project.commit({"gate.yaml": config | settings, "agent/bot.py": AGENT, "cases/all.yaml": suite(*CASES), **notes()})
    updated = project.gate("history", "update")
    assert updated.code == 0, updated
    return project
