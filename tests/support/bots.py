"""Small agents and cases from which tests build projects."""

import json

BOT = """
import json, pathlib

ANSWERS = json.loads((pathlib.Path(__file__).parent / "answers.txt").read_text())

def reply(request):
    return ANSWERS.get(request["message"], "I do not know")
"""


def case(name, user=None, expect=None, **more):
    """By default it says its own name and expects "ok"."""
    return {"name": name, "turns": [{"user": user or name, "expect": expect or {"contains": "ok"}}], **more}


def suite(*names):
    return {"cases": [case(name) if isinstance(name, str) else name for name in names]}


def answers(**replies):
    """The file that BOT answers from."""
    return {"agent/answers.txt": json.dumps(replies)}


def config(**settings):
    return {
        "gate.yaml": {"agent": {"type": "python", "function": "agent.bot:reply"}, "limits": {"concurrency": 2}}
        | settings
    }


def in_repo(cases, replies, /, **settings):
    """A project whose agent lives in its repository."""
    return {**config(**settings), "agent/bot.py": BOT, **answers(**replies), "cases/all.yaml": cases}


def served(url, baseline=None, **settings):
    """A gate.yaml for an agent at `url`, and perhaps main's at `baseline`."""
    compared = {"baseline": {"agent": {"url": baseline}}} if baseline else {}
    return {"gate.yaml": {"agent": {"type": "http", "url": url}, **compared, **settings}}


def scripted(**scripts):
    """A server's `respond`. Each message gets the next answer of its script, and then the last for ever."""
    left = {message: list(script) for message, script in scripts.items()}

    def respond(asked):
        script = left.get(asked.json["message"], ["ok"])
        answer = script.pop(0) if len(script) > 1 else script[0]
        return {"reply": answer} if isinstance(answer, str) else answer

    return respond
