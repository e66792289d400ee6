"""Serves one Python function: it reads gate's requests as lines of JSON, and writes the replies.

This runs under the user's interpreter, where gate is not installed: it needs the standard library of Python 3.8 only.
"""

from __future__ import annotations

import importlib
import json
import os
import signal
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Iterator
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
    sys.argv[:] = [module_name]  # the agent may parse its command line as it is imported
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
    """Logs the traceback, and gives the error in one line."""
    import traceback

    theirs = error.__traceback__
    while theirs and theirs.tb_frame.f_code.co_filename == __file__:
        theirs = theirs.tb_next
    traceback.print_exception(type(error), error, theirs, file=sys.__stderr__)
    frames = [frame for frame in traceback.extract_tb(theirs) if frame.filename != __file__]
    own = [frame for frame in frames if frame.filename.startswith(os.getcwd()) and "-packages" not in frame.filename]
    place = f" (at {os.path.relpath(own[-1].filename)}:{own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"


def as_json(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return vars(value) if hasattr(value, "__dataclass_fields__") and hasattr(value, "__dict__") else str(value)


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
        text = json.dumps(data, default=as_json, ensure_ascii=False)
        self.replies.write(text.encode("utf-8", "backslashreplace") + b"\n")
        self.replies.flush()

    def answer(self, function: Callable[..., Any], request: dict[str, Any]) -> dict[str, Any]:
        self.in_turn = True
        try:
            result = self.awaited(function(Request(request)))
            fields = dict(result) if isinstance(result, dict) else {"reply": result}
            if "reply" in fields:
                reply = self.awaited(fields["reply"])
                if isinstance(reply, (Iterator, AsyncIterator)):
                    self.send_pieces(reply)
                    reply = None
                fields["reply"] = as_reply(reply)
            return fields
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
    worker.serve(sys.argv[1], sys.argv[2])
