"""A loopback server that speaks Rasa's REST and tracker routes, and sends the events that a test scripts."""

import itertools
import json
from urllib.parse import parse_qs, urlsplit

import httpx

from tests.support.server import Response


def bot(text=None, name=None, buttons=None, **metadata):
    metadata |= {"utter_action": name} if name else {}
    return {"event": "bot", "text": text, "data": {"buttons": buttons}, "metadata": metadata}


def slot(name, value):
    return {"event": "slot", "name": name, "value": value}


def action(name):
    return {"event": "action", "name": name, "policy": "FlowPolicy", "confidence": 1.0}


def event(kind, **fields):
    return {"event": kind, **fields}


def custom(name):
    """In a script: call the action server, as Rasa does for a custom action."""
    return {"call": name}


class FakeRasa:
    """`script` gives the events for a user text: a list, or a function of the tracker's events so far.

    With `saves_session=False` it forgets the session that reading a tracker starts, as Rasa 3.6 does.
    """

    def __init__(self, script, *, opening=(), parsed=None, token=None, api=True, action_port=None, saves_session=True):
        self.script, self.opening, self.parsed = script, opening, parsed or {}
        self.token, self.api, self.action_port, self.saves_session = token, api, action_port, saves_session
        self.trackers = {}
        self._clock = itertools.count(1)

    def __call__(self, asked):
        url = urlsplit(asked.path)
        if url.path == "/webhooks/rest/webhook":
            return self._message(asked.json)
        if not self.api or not url.path.startswith("/conversations/"):
            return Response("not found", 404)
        query = parse_qs(url.query)
        if self.token and query.get("token") != [self.token]:
            return Response({"reason": "NotAuthenticated"}, 401)
        assert query["include_events"] == ["ALL"]
        events = self._tracker(url.path.split("/")[2], save=self.saves_session or asked.method == "POST")
        if asked.method == "POST":
            self._add(events, asked.json)
        return {"events": events}

    def _tracker(self, sender, save=True):
        if sender in self.trackers:
            return self.trackers[sender]
        events = []
        start = [action("action_session_start"), event("session_started"), *self.opening, action("action_listen")]
        self._add(events, start)
        return self.trackers.setdefault(sender, events) if save else events

    def _add(self, events, new):
        events += [{**item, "timestamp": next(self._clock)} for item in new]

    def _message(self, body):
        sender, text = body["sender"], body["message"]
        events = self._tracker(sender)
        if text not in self.script:
            return []  # an exception in the handler: 200, and nothing is saved
        start = len(events)
        parsed = self.parsed.get(text, {"intent": {"name": None}})
        self._add(events, [event("user", text=text, parse_data=parsed, metadata=body.get("metadata", {}))])
        steps = self.script[text]
        for step in steps(events) if callable(steps) else steps:
            self._add(events, self._call(step["call"], sender, events) if "call" in step else [step])
        self._add(events, [action("action_listen")])
        texts = [item["text"] for item in events[start:] if item["event"] == "bot" and item["text"]]
        return [{"recipient_id": sender, "text": part} for text in texts for part in text.split("\n\n")]

    def _call(self, name, sender, events):
        """Rasa records the action whether or not its server answered."""
        if self.action_port is None:
            return [action(name)]
        slots = {item["name"]: item["value"] for item in events if item["event"] == "slot"}
        body = json.dumps({"next_action": name, "sender_id": sender, "tracker": {"slots": slots}}).encode()
        chunked = iter([body[:10], body[10:]])
        with httpx.Client(trust_env=False, verify=False, timeout=60) as client:
            answer = client.post(f"http://127.0.0.1:{self.action_port}/webhook", content=chunked)
        done = answer.json() if answer.is_success else {"events": [], "responses": []}
        said = [bot(response.get("text"), response.get("response")) for response in done["responses"]]
        return [action(name), *said, *done["events"]]
