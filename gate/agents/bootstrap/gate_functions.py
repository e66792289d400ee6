"""Runs the functions of `python` checks and hooks: it reads gate's requests as lines of JSON, and writes the results.

This runs under the user's interpreter, where gate is not installed: it needs the standard library of Python 3.8 only.
"""

from __future__ import annotations

import ast
import inspect
import json
import linecache
import os
import reprlib
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gate.agents.bootstrap.gate_worker import BadSetting, Worker, describe, exit_on_sigterm, load
else:
    from gate_worker import BadSetting, Worker, describe, exit_on_sigterm, load


class TextLoader(SourceFileLoader):
    """Loads the text that gate read, whatever this side's checkout has at the path."""

    def __init__(self, name: str, path: str, text: str) -> None:
        super().__init__(name, path)
        self.text = text
        linecache.cache[path] = (len(text), None, text.splitlines(True), path)

    def get_code(self, fullname: str) -> Any:
        return compile(self.text, self.path, "exec", dont_inherit=True)


class PullRequestFinder:
    """Finds the files of checks and hooks. On main it also finds the modules that only the pull request has."""

    def __init__(self, root: str, draft_root: str, texts: dict[str, str]) -> None:
        self.root, self.draft_root, self.texts = root, draft_root, texts

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        folders = [os.path.abspath(folder) for folder in (sys.path if path is None else path)]
        tail = name.rpartition(".")[2]
        for file in (os.path.join(folder, end) for folder in folders for end in (f"{tail}/__init__.py", f"{tail}.py")):
            if file in self.texts:
                return spec_from_file_location(name, file, loader=TextLoader(name, file, self.texts[file]))
        found = PathFinder.find_spec(name, folders)
        if self.root == self.draft_root or (found and found.origin):
            return None
        inside = [folder for folder in folders if (folder + os.sep).startswith(self.root + os.sep)]
        new = PathFinder.find_spec(name, [self.draft_root + folder[len(self.root) :] for folder in inside])
        if new is None or (found and not new.origin):
            return None
        if below := new.submodule_search_locations:
            new.submodule_search_locations = [self.root + folder[len(self.draft_root) :] for folder in below]
        return new


class WithoutCalls(dict):  # type: ignore[type-arg]
    """A trial or a turn of an agent that does not show its tool calls. No check may take that for "no calls"."""

    def __getitem__(self, key: Any) -> Any:
        if key == "tool_calls":
            raise LookupError('the agent did not show its tool calls; have each reply carry "tool_calls"')
        return super().__getitem__(key)

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


def as_trial(given: dict[str, Any]) -> dict[str, Any]:
    if given["tool_calls"] is not None or "outcome" in given:  # `after_trial` decides nothing
        return given
    return WithoutCalls(given, turns=[WithoutCalls(turn) for turn in given["turns"]])


class Functions:
    def __init__(self, worker: Worker, root: str) -> None:
        self.worker, self.root = worker, root
        self.loaded: dict[str, Any] = {}

    def find(self, reference: str, file: str | None) -> Any:
        if reference not in self.loaded:
            module = reference.rpartition(":")[0]
            if module.endswith(".py"):  # main may lack this folder
                sys.path.insert(0, os.path.dirname(os.path.abspath(module)))
                module = os.path.basename(module)[:-3]
            same_name = getattr(sys.modules.get(module), "__file__", None)
            if file and module in sys.modules and same_name != os.path.abspath(file):
                raise BadSetting("function", f'another module is already named "{module}"', f"rename {file}")
            self.loaded[reference] = load("function", reference, self.root)
        return self.loaded[reference]

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        """Without `given`, the function is only loaded, and tested for whether it takes the arguments."""
        try:
            function = self.find(request["function"], request["file"])
            check_signature(function, request["function"], request["with"])
        except BadSetting as error:
            return {"bad_setting": error.args[1:]}
        except SyntaxError as error:
            return {"bad_syntax": [error.msg, error.filename, error.lineno]}
        except Exception as error:
            return {"raised": describe(error)}
        if "given" not in request:
            return {}
        purpose = (function.__doc__ or "").strip().partition("\n")[0] if inspect.isroutine(function) else ""
        try:
            result = self.worker.awaited(function(as_trial(request["given"]), **request["with"]))
        except AssertionError as error:
            return {"purpose": purpose, "raised": describe(error), "asserted": str(error) or explain(error)}
        except Exception as error:
            return {"purpose": purpose, "raised": describe(error)}
        except BaseException as error:
            if type(error).__name__ != "Failed":  # of pytest.fail and pytest.raises
                raise
            return {"purpose": purpose, "raised": describe(error), "asserted": str(error) or "it called pytest.fail"}
        if type(result).__name__ in ("bool", "bool_"):  # numpy has its own
            result = bool(result)
        is_data = result is None or isinstance(result, (bool, dict))
        return {"purpose": purpose, "returned": result if is_data else reprlib.repr(result)}


def check_signature(function: Any, reference: str, arguments: dict[str, Any]) -> None:
    try:
        inspect.signature(function).bind({}, **arguments)
    except TypeError as error:
        remedy = "it must take one dict, and a keyword for each key of `with`"
        raise BadSetting("function", f"{reference} cannot be called ({error})", remedy) from error


def explain(error: AssertionError) -> str:
    """For an assertion without a message: its statement, and the values of the local variables in it."""
    trace: Any = error.__traceback__
    while trace.tb_next:
        trace = trace.tb_next
    file, line, values = trace.tb_frame.f_code.co_filename, trace.tb_lineno, trace.tb_frame.f_locals
    source = "".join(linecache.getlines(file))
    place = f"{os.path.relpath(file)}:{line}"
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Assert) and node.lineno <= line <= (node.end_lineno or 0):
            found = {ast.get_source_segment(source, part): value for part, value in local_values(node, values)}
            shown = ", ".join(f"{text} = {value!r:.300}" for text, value in found.items())
            return f"`{ast.get_source_segment(source, node)}` failed at {place}" + (f", with {shown}" if shown else "")
    return f"an assertion failed at {place}"


def local_values(node: ast.AST, values: dict[str, Any]) -> Iterator[tuple[ast.AST, Any]]:
    """Each local variable in the statement, or the item of it that the statement picks, as in trial["reply"]."""
    try:
        yield node, look_up(node, values)
    except (LookupError, TypeError, ValueError):
        for child in ast.iter_child_nodes(node):
            yield from local_values(child, values)


def look_up(node: Any, values: dict[str, Any]) -> Any:
    if isinstance(node, ast.Subscript):
        return look_up(node.value, values)[ast.literal_eval(node.slice)]
    return values[node.id if isinstance(node, ast.Name) else ""]


def serve(worker: Worker) -> None:
    sys.path[:1] = []
    setup = json.loads(worker.requests.readline())
    texts = {os.path.abspath(path): text for path, text in setup["texts"].items()}
    sys.meta_path.insert(0, PullRequestFinder(setup["root"], setup["draft_root"], texts))
    folders = (os.getcwd(), setup["root"])
    sys.path += [os.path.join(folder, "src") for folder in folders]  # main may lack these
    functions = Functions(worker, setup["root"])
    worker.send({})
    for line in worker.requests:
        answer = functions.answer(json.loads(line))
        try:
            worker.send(answer)
        except (ValueError, RecursionError) as error:
            worker.send({"raised": f"{type(error).__name__}: what it returned is not JSON data"})


if __name__ == "__main__":
    exit_on_sigterm()
    serve(Worker())
