"""A scripted stand-in for a model, behind OpenAI's chat API: `serve(model(answer))`, with `server.url` as base_url."""

import json
import re
from dataclasses import dataclass

from tests.support.server import HANG_UP, Response


@dataclass
class Call:
    """One request to the model."""

    body: dict
    headers: dict

    @property
    def model(self):
        return self.body["model"]

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def last(self):
        return self.messages[-1]["content"]

    @property
    def text(self):
        """Everything that the model was shown."""
        return "\n".join(message["content"] or "" for message in self.messages)

    def ids(self, letter):
        """The criteria (c) or the critical failures (f) that a judge is asked about."""
        return re.findall(rf"^({letter}\d+): ", self.last, re.MULTILINE)


@dataclass
class Says:
    """An answer in full. `tools` are pairs of a name and arguments; `tokens` are those read and written, or None."""

    text: str | None = None
    tools: tuple = ()
    finish: str = "stop"
    tokens: tuple | None = (100, 20)


def model(answer):
    """`answer` takes a Call, and gives text, data to be written as JSON, a Says, a Response or HANG_UP."""

    def respond(asked):
        said = answer(Call(asked.json, asked.headers))
        if said is HANG_UP or isinstance(said, Response):
            return said
        if not isinstance(said, Says):
            said = Says(said if isinstance(said, str) else json.dumps(said))
        message = {"role": "assistant", "content": said.text}
        for index, (name, arguments) in enumerate(said.tools):
            function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
            message.setdefault("tool_calls", []).append({"id": f"t{index}", "type": "function", "function": function})
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if said.tools else said.finish}
        usage = said.tokens and {"prompt_tokens": said.tokens[0], "completion_tokens": said.tokens[1]}
        return {"object": "chat.completion", "model": asked.json["model"], "choices": [choice], "usage": usage}

    return respond


def calls(server):
    return [Call(asked.json, asked.headers) for asked in server.requests]


def judgement(call, scores=1.0, happened=(), verdict="As it should be."):
    """A judge's answer to `call`. `scores` is one for all criteria, or a list; `happened` holds ids such as f1."""
    ids = call.ids("c")
    scores = scores if isinstance(scores, list) else [scores] * len(ids)
    return {
        "criteria": [
            {"id": name, "evidence": f"evidence of {name}", "reason": f"reason for {name}", "score": score}
            for name, score in zip(ids, scores, strict=True)
        ],
        "critical_failures": [
            {"id": name, "evidence": "", "reason": f"reason for {name}", "happened": name in happened}
            for name in call.ids("f")
        ],
        "verdict": verdict,
    }


def refusal(status, message, headers=None, **details):
    """An error as OpenAI words one."""
    return Response({"error": {"message": message, **details}}, status, headers or {})
