"""The `gate` command. Only the module of the command that was typed is imported."""

import functools
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, NoReturn

from gate.core.errors import CannotTell, ExitCode, InputError
from gate.core.interrupt import Interrupt
from gate.core.version import __version__

if TYPE_CHECKING:
    from gate.reports.shell import Shell

# The words of a command: its function in gate.cli, and its line in the help.
COMMANDS = {
    "run": ("run:run", "Play the cases that a change affects, compare with the baseline, and give a verdict."),
    "list": ("list:list_cases", "List the cases."),
    "demo": ("demo:demo", "Gate three pull requests to a bundled agent, with no key or network."),
    "baseline": ("baseline:baseline", "Record how the agent does now, to compare later changes with."),
    "history update": ("history:update", "Play main, and store how it does for later pull requests."),
    "history show": ("history:show", "List each case's pass rate on main, worst first."),
    "merge": ("merge:merge", "Join the shards of a run into one verdict."),
    "comment": ("comment:comment", "Post a finished run on its pull request."),
    "runs": ("runs:runs", "List past runs, or compare two."),
    "report": ("report:report", "Open or rebuild a run's HTML report."),
    "scorecard": ("scorecard:scorecard", "Say whether the stored runs show an agent ready for promotion."),
    "coverage": ("coverage:coverage", "Show which tools and flows the cases exercised."),
    "load": ("load:load", "Drive the agent with many conversations at once."),
    "init": ("init:init", "Write a gate.yaml, a workflow and a first case."),
    "new suite": ("new:new_suite", "Start a suite."),
    "new case": ("new:new_case", "Start a case from a template."),
    "schema": ("schema:schema", "Print JSON Schemas for editors."),
    "suggest fix": ("suggest:suggest_fix", "Ask a model for the smallest edit of the prompt that fixes a case."),
    "suggest cases": ("suggest:suggest_cases", "Ask a model to draft new cases."),
    "record": ("record:record", "Chat with the agent, and save the conversation as a case."),
    "import": ("import_:import_file", "Turn conversation logs, or a Langfuse trace, into cases."),
    "import langfuse": ("import_:import_langfuse", "Turn a Langfuse trace or session into a case."),
    "export adk": ("export:export_adk", "Write cases as watsonx ADK ground truth."),
    "export csv": ("export:export_csv", "Write cases or a run's results as CSV."),
    "export xlsx": ("export:export_xlsx", "Write cases or a run's results as a workbook."),
    "export langfuse": ("export:export_langfuse", "Send a stored run to Langfuse."),
    "calibrate": ("calibrate:calibrate", "Measure the judge against labelled transcripts."),
    "action": ("action:action", "Run as the GitHub Action, with its inputs in the environment."),
}
_GROUPS = {
    "gate": "Stops a pull request from making a conversational agent worse.",
    "history": "Update or show main's history.",
    "new": "Start a suite or a case.",
    "suggest": "Ask a model for a fix or for new cases.",
    "export": "Write cases or runs for other tools.",
}
# The sections of `gate --help`, each with the first words of its commands.
_JOBS = {
    "Get started": ("demo", "init"),
    "Gate a change": ("run", "history", "baseline", "load"),
    "Write cases": ("list", "new", "record", "import", "suggest", "export", "schema"),
    "Read the results": ("report", "runs", "scorecard", "coverage", "calibrate"),
    "In CI": ("merge", "comment", "action"),
}


def main() -> NoReturn:
    env = dict(os.environ)
    _skip_needless_work()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    interrupt = Interrupt()

    def on_signal(number: int, _: object) -> None:
        if not interrupt.is_handled:
            sys.exit(128 + number)  # this unwinds the stack, so temporary files are removed
        interrupt.request(number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    code = invoke(sys.argv[1:], env, interrupt)
    if interrupt.signal:  # Python restores the default handlers as it exits, and a second signal would change the code
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
    gc.freeze()  # spares a last collection at exit
    sys.exit(code)


def _skip_needless_work() -> None:
    """Together these save a third of a small run's CPU. They change the whole process, so the API does without."""
    gc.set_threshold(100_000, 10, 50)  # the collector would scan every imported module many times
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]  # httpx would import its own command line
    # genai-prices would import an HTTP client, in order to update its price list. gate uses the list that it ships.
    updater = sys.modules.setdefault("genai_prices.update_prices", ModuleType("genai_prices.update_prices"))
    vars(updater).setdefault("__getattr__", lambda name: None)
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"  # pydantic would search every installed package for one
    # aiohttp would load the system's certificates twice as it is imported. gate's clients load their own, and
    # they and the agent's processes use the shell's copy of the environment, which does not have this setting.
    os.environ.setdefault("SSL_CERT_FILE", os.devnull)


def invoke(arguments: Sequence[str], env: Mapping[str, str], interrupt: Interrupt | None = None) -> int:
    """Run one command, and give its exit code."""
    from gate.reports.shell import Shell

    shell = Shell(env, sys.stdout, sys.stderr, interrupt)
    try:
        _dispatch(list(arguments), shell)
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else ExitCode.PASS
    except InputError as error:
        for problem in error.problems[:200]:
            shell.err.line(("error: ", "bold red"), str(problem))
        if len(error.problems) > 200:
            shell.err.line(f"… and {len(error.problems) - 200:,} more")
        return ExitCode.BAD_INPUT
    except CannotTell as error:
        shell.could_not_tell(str(error))
        return ExitCode.CANNOT_TELL
    except Exception:
        shell.show_crash()
        return ExitCode.CANNOT_TELL
    return ExitCode.PASS


def _dispatch(arguments: list[str], shell: "Shell") -> None:
    if arguments[:1] in (["--version"], ["-V"]):
        print(f"gate {__version__}")
        return
    import typer

    from gate.cli.help import Command, Group, version_option

    app = typer.Typer(
        add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
    )
    words = next((words for words in (arguments[:2], arguments[:1]) if " ".join(words) in COMMANDS), None)
    if words:
        app.command(cls=Command, context_settings=app.info.context_settings)(load_command(" ".join(words), shell))
    else:
        words = arguments[:1] if arguments and arguments[0] in _GROUPS else []
        about = _GROUPS[words[0] if words else "gate"]
        app.callback(cls=Group, help=about, no_args_is_help=True)((lambda: None) if words else version_option)
        listed = _listed(words)
        for job, names in ({"Commands": tuple(listed)} if words else _JOBS).items():
            for name in names:
                app.command(name, help=listed[name], rich_help_panel=job)(lambda: None)
    app(args=arguments[len(words) :], prog_name=" ".join(["gate", *words]))


def load_command(name: str, shell: "Shell") -> Callable[..., None]:
    """Import a command and give it its first argument. typer makes flags of the others."""
    module, _, function = COMMANDS[name][0].partition(":")
    command = getattr(importlib.import_module(f"gate.cli.{module}"), function)
    bound = functools.partial(command, shell)
    vars(bound).update(__name__=command.__name__, __doc__=command.__doc__, __annotations__=command.__annotations__)
    return bound


def _listed(group: list[str]) -> dict[str, str]:
    listed: dict[str, str] = {}
    for name, (_, summary) in COMMANDS.items():
        words = name.split()
        if words[: len(group)] == group:
            word = words[len(group)]
            listed.setdefault(word, _GROUPS.get(word, summary))
    return listed
