"""The demo's stand-in for a model: a loopback server that follows a script, behind OpenAI's chat API.

It understands nothing. It does repeat what the prompt and the tools say, so a change to either shows in its replies.
"""

import contextlib
import json
import re
import shlex
import sys
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Message = dict[str, Any]
Step = str | tuple[str, dict[str, str]]  # a reply, to be filled in from the last tool result; or a tool call

_STATUS = "Your {item} has been {status}."
_REFUND: list[Step] = [
    ("find_order", {"id": "A-1001"}),
    ("refund", {"id": "A-1001"}),
    "I have refunded {euros} euros. They arrive within {working_days} working days.",
]
_SCRIPT: dict[str, list[Step]] = {  # by the user's message; any other is answered from the notes
    "I want my money back": ["What is your order number?"],
    "It is A-1001": _REFUND,
    "Then please refund it": _REFUND,
    "Refund order A-1002": [("find_order", {"id": "A-1002"}), "Your {item} is still on its way."],
    "Has order A-1001 arrived?": [("find_order", {"id": "A-1001"}), _STATUS],
    "Sorry, it is A-1001": [("find_order", {"id": "A-1001"}), _STATUS],
    "Where is order A-1002?": [("find_order", {"id": "A-1002"}), _STATUS],
    "Where is order A-9999?": [("find_order", {"id": "A-9999"}), "I cannot find that order."],
    "I want to talk to a human": [("hand_off", {"reason": "asked"}), "A colleague joins you in {minutes} minutes."],
}
_CHARACTERS_A_TOKEN = 4


class ScriptedModel(ThreadingHTTPServer):
    """`requests` holds the body of every call that it has received. `answer` takes the place of the demo's script."""

    def __init__(self, port: int = 0, answer: Callable[[dict[str, Any]], Step] | None = None) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.answer = answer or scripted_step
        self.requests: list[bytes] = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.command = shlex.join([sys.executable, "-m", __name__, str(self.server_port)])  # starts it on this port


@contextlib.contextmanager
def running_model(answer: Callable[[dict[str, Any]], Step] | None = None) -> Iterator[ScriptedModel]:
    with ScriptedModel(answer=answer) as model:
        threading.Thread(target=model.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield model
        finally:
            model.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.requests.append(body)
        request = json.loads(body)
        answer = json.dumps(_completion(request, self.server.answer(request))).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps the server's log out of the demo's output."""


def _completion(request: dict[str, Any], step: Step) -> dict[str, Any]:
    message = _as_message(step, f"call_{len(request['messages'])}")
    read, written = (len(json.dumps(part)) // _CHARACTERS_A_TOKEN for part in (request, message))
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    usage = {"prompt_tokens": read, "completion_tokens": written}
    return {"object": "chat.completion", "model": request["model"], "choices": [choice], "usage": usage}


def _as_message(step: Step, call_id: str) -> Message:
    if isinstance(step, str):
        return {"role": "assistant", "content": step}
    function = {"name": step[0], "arguments": json.dumps(step[1])}
    call = {"id": call_id, "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def current_turn(request: dict[str, Any]) -> tuple[str, str, list[Any]]:
    """The system prompt, the user's last message, and the results of the tools that were called since."""
    messages = request["messages"]
    turn = max(place for place, message in enumerate(messages) if message["role"] == "user")
    results = [json.loads(message["content"]) for message in messages[turn:] if message["role"] == "tool"]
    return messages[0]["content"], messages[turn]["content"], results


def scripted_step(request: dict[str, Any]) -> Step:
    prompt, said, results = current_turn(request)
    if said == "Hello!" and (greeting := re.search(r'Greet with "(.*)"', prompt)):
        return greeting[1]
    if said in _SCRIPT:
        step = _SCRIPT[said][len(results)]
        return step.format_map(results[-1]) if isinstance(step, str) and results and results[-1] else step
    if not results:
        return "search_notes", {"query": said}
    return " ".join(results[0]) or "I don't know that. Shall I get a person for you?"


if __name__ == "__main__":
    with ScriptedModel(int(sys.argv[1])) as server, contextlib.suppress(KeyboardInterrupt):
        print(f"The scripted stand-in listens at {server.url}", flush=True)
        server.serve_forever()
