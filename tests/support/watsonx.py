"""A loopback watsonx Orchestrate: its token services, agents, environments, runs and chats."""

import json
import re
import threading
import uuid
from dataclasses import dataclass, field
from urllib.parse import parse_qs

from tests.support.server import Response, sse

KEY = "wxo-key-0123456789"
AGENT_ID = "0b1c2d3e-0000-4000-8000-000000000001"
ENVIRONMENTS = {"draft": "0b1c2d3e-0000-4000-8000-0000000000d0", "live": "0b1c2d3e-0000-4000-8000-0000000000e0"}
TOKEN_PATHS = {"ibm_cloud": "/identity/token", "mcsp": "/api/2.0/apikeys/token", "cpd": "/icp4d-api/v1/authorize"}


@dataclass
class Heard:
    """What the agent is asked. `said` holds the user's messages in this thread, the latest last."""

    said: list
    environment: str
    context: dict
    token: str


@dataclass
class Does:
    """`tools` are triples of a name, arguments and a result."""

    text: str
    tools: list = field(default_factory=list)


class Orchestrate:
    """`serve(Orchestrate(agent))`. The agent takes a Heard, and gives text, a Does or a Response."""

    def __init__(self, agent, expires_in=3600, uses=None, environments=("draft", "live")):
        self.agent = agent
        self.expires_in = expires_in
        self.uses = uses  # how many messages a token is good for
        self.environments = environments
        self.tokens = {}
        self.threads = {}
        self._lock = threading.Lock()

    def __call__(self, asked):
        if asked.path in TOKEN_PATHS.values():
            return self._token(asked)
        token = asked.headers.get("authorization", "").removeprefix("Bearer ")
        if token not in self.tokens or self.tokens[token] == self.uses:
            return Response({"code": 401, "message": "wxO unauthorized"}, 401)
        path = asked.path.removeprefix("/instances/one")
        if path.partition("?")[0] == "/v1/orchestrate/agents":
            hidden = [{"id": AGENT_ID, "name": "order_desk"}] if "include_hidden=true" in path else []
            return [{"id": str(uuid.uuid4()), "name": "other"}, *hidden]
        if path == f"/v1/orchestrate/agents/{AGENT_ID}/environment" and self.environments:
            return [{"id": ENVIRONMENTS[name], "name": name} for name in self.environments]
        if path == "/v1/orchestrate/runs?stream=true" and asked.json["agent_id"] == AGENT_ID:
            body = asked.json
            return self._answer(_run, body["message"], body.get("thread_id"), body.get("environment_id"), body, token)
        if path == f"/v2/orchestrate/{AGENT_ID}/chat/completions":
            thread = asked.headers["x-ibm-thread-id"]
            environment = asked.headers.get("x-ibm-environment-id")
            (message,) = asked.json["messages"]
            return self._answer(_chat, message, None if thread == "new" else thread, environment, asked.json, token)
        if path == f"/v1/orchestrate/{AGENT_ID}/chat/completions" and asked.json["stream"] is False:
            (message,) = asked.json["messages"]
            return self._answer(_chat_v1, message, asked.headers.get("x-ibm-thread-id"), None, asked.json, token)
        return Response({"detail": "Not Found"}, 404)

    def _token(self, asked):
        if asked.path == TOKEN_PATHS["ibm_cloud"]:
            form = {"grant_type": ["urn:ibm:params:oauth:grant-type:apikey"], "apikey": [KEY]}
            good = "urlencoded" in asked.headers["content-type"] and parse_qs(asked.body.decode()) == form
        elif asked.path == TOKEN_PATHS["mcsp"]:
            good = asked.json == {"apikey": KEY} and asked.headers.get("x-api-key") == KEY
        else:
            good = asked.json in ({"username": "ana", "api_key": KEY}, {"username": "ana", "password": KEY})
        if not good:
            return Response({"errorMessage": f"key not found in {asked.body.decode()}"}, 400)
        token = f"bearer-{uuid.uuid4().hex}"
        self.tokens[token] = 0
        return {
            "access_token" if asked.path == TOKEN_PATHS["ibm_cloud"] else "token": token,
            "expires_in": self.expires_in,
        }

    def _answer(self, stream, message, thread, environment, body, token):
        with self._lock:
            self.tokens[token] += 1
            if thread is None:
                self.threads[thread := str(uuid.uuid4())] = []
            self.threads[thread].append(message["content"])
        name = {None: "draft", **{value: name for name, value in ENVIRONMENTS.items()}}[environment]
        does = self.agent(Heard(list(self.threads[thread]), name, body.get("context", {}), token))
        if isinstance(does, Response):
            return does
        return stream(does if isinstance(does, Does) else Does(does), thread)


def events(*pairs, thread="t-1"):
    """A run's stream, from pairs of an event and its data."""
    lines = (json.dumps({"event": event, "data": {"thread_id": thread, **data}}) + "\n" for event, data in pairs)
    return Response(line.encode() for line in lines)


def _steps(does):
    for index, (name, arguments, result) in enumerate(does.tools):
        call = {"id": f"call-{index}", "name": name, "args": arguments}
        yield {"type": "tool_calls", "tool_calls": [call]}
        yield {"type": "tool_response", "tool_call_id": call["id"], "name": name, "content": json.dumps(result)}
        yield {"type": "tool_call", **call}  # the service announces some calls twice


def _content(text):
    return [{"response_type": "text", "text": text}]


def _run(does, thread):
    pieces = re.findall(r"\S+\s*", does.text)
    return events(
        ("run.started", {}),
        *(("run.step.delta", {"delta": {"role": "assistant", "step_details": [step]}}) for step in _steps(does)),
        *(("message.delta", {"delta": {"role": "assistant", "content": _content(piece)}}) for piece in pieces),
        ("message.created", {"message": {"role": "assistant", "content": _content(does.text)}}),
        ("run.completed", {}),
        ("done", {}),
        thread=thread,
    )


def _chat_v1(does, thread):
    return {"choices": [{"message": {"role": "assistant", "content": does.text}}], "thread_id": thread}


def _chat(does, thread):
    steps = list(_steps(does))
    whole = {"role": "assistant", "content": _content(does.text), "step_details": steps}
    frames = [
        *({"object": "thread.run.step.delta", "choices": [{"delta": {"step_details": [step]}}]} for step in steps),
        {"object": "thread.message.delta", "choices": [{"delta": {"content": does.text}}]},
        {
            "object": "thread.message.completed",
            "choices": [{"message": {"content": does.text}}],
            "data": {"message": whole},
        },
    ]
    return sse({**frame, "thread_id": thread} for frame in frames)
