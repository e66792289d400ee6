"""Serves one Python function: it reads gate's requests as lines of JSON, and writes the replies.

This runs under the user's interpreter, where gate is not installed: it needs the standard library of Python 3.8 only.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
import threading
from collections.abc import Awaitable
from typing import Any, Callable  # noqa: UP035


class FunctionNotFound(Exception):
    pass


def load(reference: str, root: str) -> Callable[..., Any]:
    module_name, _, name = reference.rpartition(":")
    here = os.getcwd()
    folders = [here, os.path.join(here, "src"), root, os.path.join(root, "src")]
    if module_name.endswith(".py"):
        folder, file = os.path.split(os.path.abspath(module_name))
        folders.insert(0, folder)
        module_name = file[:-3]
    sys.path[:1] = [folder for folder in dict.fromkeys(folders) if os.path.isdir(folder)]
    try:
        found: Any = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if f"{module_name}.".startswith(f"{error.name}."):
            raise FunctionNotFound(f'there is no module "{module_name}"') from error
        raise
    for part in name.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        raise FunctionNotFound(f'the module "{module_name}" has no function "{name}"')
    function: Callable[..., Any] = found
    return function


def describe(error: BaseException) -> str:
    import traceback

    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
    own = [frame for frame in frames if frame.filename.startswith(os.getcwd()) and "-packages" not in frame.filename]
    place = f" (at {os.path.relpath(own[-1].filename)}:{own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"


def as_json(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump()
    return vars(value) if hasattr(value, "__dataclass_fields__") and hasattr(value, "__dict__") else str(value)


class Request(dict):  # type: ignore[type-arg]
    """What the function is called with. `mock` is a method and not a key, so that the request remains JSON data."""

    def mock(self, name: str, arguments: Any = None) -> Any:
        """Returns {"mocked": False}, or {"mocked": True} with a "result" or an "error"."""
        return worker.ask({"mock": {"name": name, "arguments": arguments}})


class Worker:
    def __init__(self) -> None:
        # The protocol moves to descriptors of its own, so that the agent may print and read as it likes.
        self.requests = os.fdopen(os.dup(0), "rb")
        self.replies = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.loop: Any = None
        self.lock = threading.Lock()  # tools may run in several threads
        self.in_turn = False

    def ask(self, question: Any) -> Any:
        with self.lock:
            if not self.in_turn:
                raise RuntimeError("a mock can be asked for only until the function has replied")
            self.send(question)
            return json.loads(self.requests.readline())

    def send(self, data: Any) -> None:
        text = json.dumps(data, default=as_json, ensure_ascii=False)
        self.replies.write(text.encode("utf-8", "backslashreplace") + b"\n")
        self.replies.flush()

    def answer(self, function: Callable[..., Any], request: dict[str, Any]) -> Any:
        self.in_turn = True
        try:
            result = function(Request(request))
            if isinstance(result, Awaitable):
                import asyncio

                self.loop = self.loop or asyncio.new_event_loop()  # one loop, as clients made at import outlive a call
                asyncio.set_event_loop(self.loop)
                result = self.loop.run_until_complete(result)
        finally:
            with self.lock:
                self.in_turn = False
        return result if isinstance(result, dict) else {"reply": result}

    def serve(self, reference: str, root: str) -> None:
        try:
            function = load(reference, root)
        except FunctionNotFound as error:
            return self.send({"missing": str(error)})
        except Exception as error:
            return self.send({"error": describe(error)})
        self.send({"ready": True})
        for line in self.requests:
            try:
                self.send(self.answer(function, json.loads(line)))
            except Exception as error:
                self.send({"error": describe(error)})
        return None


if __name__ == "__main__":
    import signal

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # lets the agent's exit handlers flush its own traces
    worker = Worker()
    worker.serve(sys.argv[1], sys.argv[2])
