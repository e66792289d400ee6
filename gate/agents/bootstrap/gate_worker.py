"""Serves one Python function or framework agent: it reads gate's requests as lines of JSON, and writes the replies.

This runs under the user's interpreter, where gate is not installed: it needs the standard library of Python 3.8 only.
"""

from __future__ import annotations

import contextlib
import enum
import importlib
import json
import os
import signal
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Iterator
from typing import Any, Callable  # noqa: UP035

HERE = os.path.dirname(os.path.abspath(__file__))
MODEL_CLIENTS = ("openai", "anthropic", "google.genai", "pydantic_ai")


class BadSetting(Exception):
    """A mistake in gate.yaml. Its arguments are the key, the cause and, if it is not the usual one, the remedy."""


def load(key: str, reference: str, root: str) -> Any:
    module_name, _, name = reference.rpartition(":")
    here = os.getcwd()
    folders = [here, os.path.join(here, "src"), root, os.path.join(root, "src")]
    if module_name.endswith(".py"):
        folder, file = os.path.split(os.path.abspath(module_name))
        folders.insert(0, folder)
        module_name = file[:-3]
    sys.path[:0] = [folder for folder in dict.fromkeys(folders) if os.path.isdir(folder)]
    sys.argv[:] = [module_name]  # the agent may parse its command line as it is imported
    try:
        found: Any = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if f"{module_name}.".startswith(f"{error.name}."):
            raise BadSetting(key, f'there is no module "{module_name}"') from error
        raise
    for part in name.split("."):
        found = getattr(found, part, None)
    kind = "object" if key == "object" else "function"
    if found is None or (kind == "function" and not callable(found)):
        raise BadSetting(key, f'the module "{module_name}" has no {kind} "{name}"')
    return found


def describe(error: BaseException) -> str:
    """Logs the traceback, and gives the error in one line."""
    import traceback

    theirs = error.__traceback__
    while theirs and theirs.tb_frame.f_code.co_filename.startswith(HERE):
        theirs = theirs.tb_next
    traceback.print_exception(type(error), error, theirs, file=sys.__stderr__)
    frames = [frame for frame in traceback.extract_tb(theirs) if not frame.filename.startswith(HERE)]
    own = [frame for frame in frames if frame.filename.startswith(os.getcwd()) and "-packages" not in frame.filename]
    place = f" (at {os.path.relpath(own[-1].filename)}:{own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"


def failure(error: BaseException) -> dict[str, Any]:
    return {"error": describe(error), "provider_status": provider_status(error)}


def provider_status(error: BaseException | None, depth: int = 10) -> int | None:
    """What a model's provider answered, if that caused the error. A lost connection counts as 503."""
    if error is None or not depth:
        return None
    if any(kind.__module__.startswith(MODEL_CLIENTS) for kind in type(error).__mro__):
        status = getattr(error, "status_code", None) or getattr(error, "code", None)
        if isinstance(status, int):
            return status
        if any(kind.__name__ == "APIConnectionError" for kind in type(error).__mro__):
            return 503
    members = error.exceptions if hasattr(error, "subgroup") else ()  # type: ignore[attr-defined]
    causes = (*members, error.__cause__ or error.__context__)
    return next(filter(None, (provider_status(cause, depth - 1) for cause in causes)), None)


def as_json(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=str)
    if hasattr(value, "__dataclass_fields__"):
        import dataclasses

        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def as_json_text(value: Any) -> str:
    data = json.loads(value.model_dump_json()) if hasattr(value, "model_dump_json") else value
    return json.dumps(data, default=as_json, ensure_ascii=False)


def is_structured(value: Any) -> bool:
    """Whether a function's reply is data to be checked as JSON. A library's object, such as a whole result, is not."""
    if isinstance(value, dict):
        return True
    is_installed = "-packages" in (getattr(sys.modules.get(type(value).__module__), "__file__", None) or "")
    return not is_installed and any(hasattr(type(value), it) for it in ("model_dump", "__dataclass_fields__"))


def as_reply(value: Any) -> Any:
    """An object that has no text of its own becomes a mapping, which gate refuses, and never "<Thing at 0x7f>"."""
    has_text = any("__str__" in vars(kind) for kind in type(value).__mro__[:-1])
    is_data = isinstance(value, (int, float, list, tuple, dict)) or hasattr(value, "__dataclass_fields__")
    return value if value is None or has_text or is_data else {"python_type": type(value).__name__}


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
        text = json.dumps(data, default=as_json, ensure_ascii=False, skipkeys=True)
        self.replies.write(text.encode("utf-8", "backslashreplace") + b"\n")
        self.replies.flush()

    def answer(self, function: Callable[..., Any], request: dict[str, Any]) -> dict[str, Any]:
        with self.turn():
            result = self.awaited(function(Request(request)))
            fields = dict(result) if isinstance(result, dict) else {"reply": result}
            if "reply" in fields:
                reply = self.awaited(fields["reply"])
                if isinstance(reply, (Iterator, AsyncIterator)):
                    self.send_pieces(reply)
                    reply = None
                fields["reply"] = as_json_text(reply) if is_structured(reply) else as_reply(reply)
            return fields

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        self.in_turn = True
        try:
            yield
        finally:
            with self.lock:
                self.in_turn = False

    def send_pieces(self, pieces: Any) -> None:
        """Sends each piece as it is yielded, so that gate can time the first and limit their size."""

        def send(piece: Any) -> None:
            with self.lock:
                self.send({"yielded": as_reply(piece)})

        async def send_async() -> None:
            async for piece in pieces:
                send(piece)

        send(None)  # says that the reply is a stream, even if it turns out to be empty
        if isinstance(pieces, AsyncIterator):
            self.awaited(send_async())
        else:
            for piece in pieces:
                send(piece)

    def awaited(self, value: Any) -> Any:
        if not isinstance(value, Awaitable):
            return value
        import asyncio

        self.loop = self.loop or asyncio.new_event_loop()  # one loop, as clients made at import outlive a call
        asyncio.set_event_loop(self.loop)
        return self.loop.run_until_complete(value)

    def serve(self, root: str, names: dict[str, str]) -> None:
        """`names` holds the keys `function`, or `object` and perhaps `context`, as gate.yaml has them."""
        sys.path[:1] = []
        try:
            found = {key: load(key, reference, root) for key, reference in names.items()}
            player = self.open_object(found, names["object"]) if "object" in found else None
        except BadSetting as error:
            return self.send({"bad_setting": error.args})
        except Exception as error:
            return self.send(failure(error))
        self.send({"ready": True})
        return self.serve_object(player) if player else self.serve_function(found["function"])

    def serve_function(self, function: Callable[..., Any]) -> None:
        for line in self.requests:
            try:
                self.send(self.answer(function, json.loads(line)))
            except Exception as error:
                self.send(failure(error))

    def open_object(self, found: dict[str, Any], reference: str) -> Any:
        sys.path.append(HERE)
        objects = importlib.import_module("gate_objects")
        player = objects.ObjectPlayer(self, found.get("context"))
        try:
            player.open(found["object"], reference)
        except objects.Unusable as error:
            raise BadSetting("object", *error.args) from error
        return player

    def serve_object(self, player: Any) -> None:
        for request in map(json.loads, self.requests):
            if "end" in request:
                player.end_conversation()
                continue
            try:
                with self.turn():
                    output = player.answer(request)
                is_text = isinstance(output, str) or output is None
                self.send({"reply": output or "" if is_text else as_json_text(output), **player.report()})
            except Exception as error:
                self.send({**failure(error), **player.report()})
        player.close()


def exit_on_sigterm() -> None:
    """Lets the agent's exit handlers flush its own traces when gate stops it.

    A forked child gets the default handler back, because multiprocessing ends its pool with SIGTERM and then waits.
    The signal is held during the fork, since Python forgets one that arrives just then.
    """

    def stop(*_: Any) -> None:
        sys.exit(0)

    def release() -> None:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])

    def in_child() -> None:
        if signal.getsignal(signal.SIGTERM) is stop:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        release()

    signal.signal(signal.SIGTERM, stop)
    os.register_at_fork(
        before=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM]),
        after_in_parent=release,
        after_in_child=in_child,
    )


if __name__ == "__main__":
    exit_on_sigterm()
    worker = Worker()
    worker.serve(sys.argv[1], dict(argument.split("=", 1) for argument in sys.argv[2:]))
