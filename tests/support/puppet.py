"""A served agent whose replies a test writes down, message by message."""

import itertools
import threading
from collections import defaultdict


def says(text, *calls, **more):
    """Each call is a name, arguments and a result."""
    made = [dict(zip(("name", "arguments", "result"), call, strict=True)) for call in calls]
    return {"reply": text, "tool_calls": made, **more}


def puppet(draft, baseline=None):
    """Answers from `draft`, and at /main from `baseline` first. A list of replies is gone through in turn."""
    counters, lock = defaultdict(itertools.count), threading.Lock()

    def respond(asked):
        message = asked.json["message"]
        table = baseline if asked.path == "/main" and message in baseline else draft
        reply = table[message]
        if callable(reply):
            return reply()
        with lock:
            return reply[next(counters[asked.path, message]) % len(reply)] if isinstance(reply, list) else reply

    return respond


def config(server, *, baseline=False, **more):
    main = {"baseline": {"agent": {"url": f"{server.url}/main"}}} if baseline else {}
    return {"name": "shop", "agent": {"type": "http", "url": f"{server.url}/draft"}, **main, **more}


def case(name, expect, user=None, **more):
    return {"name": name, "turns": [{"user": user or name, "expect": expect}], **more}
