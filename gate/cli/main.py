"""The `gate` command. Only the module of the command that was typed is imported."""

import gc
import importlib
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from gate import __version__
from gate.core.errors import CannotTell, ExitCode, InputError

# The words of a command: its function in gate.cli, and its line in the help.
COMMANDS = {
    "run": ("run:run", "Play the cases that a change affects, compare with the baseline, and give a verdict."),
    "list": ("listing:list_cases", "List the cases."),
    "demo": ("demo:demo", "Gate two pull requests to a bundled agent, with no key or network."),
    "baseline": ("baseline:baseline", "Record how the agent does now, to compare later changes with."),
    "merge": ("merge:merge", "Join the shards of a run into one verdict."),
    "comment": ("comment:comment", "Post a finished run on its pull request."),
    "runs": ("history:runs", "List past runs, or compare two."),
    "report": ("history:report", "Open or rebuild a run's HTML report."),
    "scorecard": ("history:scorecard", "Say whether the stored runs show an agent ready for promotion."),
    "coverage": ("history:coverage", "Show which tools and flows the cases exercised."),
    "load": ("load:load", "Drive the agent with many conversations at once."),
    "init": ("scaffold:init", "Write a gate.yaml, a workflow and a first case."),
    "new suite": ("scaffold:new_suite", "Start a suite."),
    "new case": ("scaffold:new_case", "Start a case from a template."),
    "schema": ("scaffold:schema", "Print JSON Schemas for editors."),
    "suggest fix": ("suggest:suggest_fix", "Ask a model for the smallest edit of the prompt that fixes a case."),
    "suggest cases": ("suggest:suggest_cases", "Ask a model to draft new cases."),
    "record": ("capture:record", "Chat with the agent, and save the conversation as a case."),
    "import": ("capture:import_file", "Turn conversation logs, or a Langfuse trace, into cases."),
    "import langfuse": ("langfuse_commands:import_langfuse", "Turn a Langfuse trace or session into a case."),
    "export adk": ("export:export_adk", "Write cases as watsonx ADK ground truth."),
    "export csv": ("export:export_csv", "Write cases or a run's results as CSV."),
    "export xlsx": ("export:export_xlsx", "Write cases or a run's results as a workbook."),
    "export langfuse": ("langfuse_commands:export_langfuse", "Send a stored run to Langfuse."),
    "calibrate": ("calibrate:calibrate", "Measure the judge against labelled transcripts."),
    "action": ("action:action", "Run as the GitHub Action, with its inputs in the environment."),
}
_GROUPS = {
    "gate": "Stops a pull request from making a conversational agent worse.",
    "new": "Start a suite or a case.",
    "suggest": "Ask a model for a fix or for new cases.",
    "export": "Write cases or runs for other tools.",
}


def main() -> NoReturn:
    # Together these are a quarter of a small run's CPU: httpx would import its own command line, and with it rich
    # and pygments, and the collector would sweep our modules again and again, and once more at exit.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    gc.set_threshold(30_000, 10, 50)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: sys.exit(128 + received))  # unwinds, so temporary files go
    code = invoke(sys.argv[1:])
    gc.freeze()
    sys.exit(code)


def invoke(arguments: Sequence[str]) -> int:
    """Run one command, and give its exit code."""
    from gate.cli.shell import shell

    try:
        _dispatch(list(arguments))
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else ExitCode.PASS
    except InputError as error:
        for problem in error.problems[:200]:
            shell().err.line(("error: ", "bold red"), str(problem))
        if len(error.problems) > 200:
            shell().err.line(f"… and {len(error.problems) - 200:,} more")
        return ExitCode.BAD_INPUT
    except CannotTell as error:
        shell().err.line(("Could not tell: ", "bold yellow"), str(error))
        return ExitCode.CANNOT_TELL
    except Exception:
        shell().show_crash()
        return ExitCode.CANNOT_TELL
    return ExitCode.PASS


def _dispatch(arguments: list[str]) -> None:
    if arguments[:1] in (["--version"], ["-V"]):
        print(f"gate {__version__}")
        return
    import typer

    app = typer.Typer(
        add_completion=False, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
    )
    words = next((words for words in (arguments[:2], arguments[:1]) if " ".join(words) in COMMANDS), None)
    if words:
        module, _, function = COMMANDS[" ".join(words)][0].partition(":")
        command = getattr(importlib.import_module(f"gate.cli.{module}"), function)
        app.command(context_settings=app.info.context_settings)(command)
    else:
        words = arguments[:1] if arguments and arguments[0] in _GROUPS else []
        app.callback(help=_GROUPS[words[0] if words else "gate"], no_args_is_help=True)(lambda: None)
        for name, summary in _listed(words).items():
            app.command(name, help=summary)(lambda: None)
    app(args=arguments[len(words) :], prog_name=" ".join(["gate", *words]))


def _listed(group: list[str]) -> dict[str, str]:
    listed: dict[str, str] = {}
    for name, (_, summary) in COMMANDS.items():
        words = name.split()
        if words[: len(group)] == group:
            word = words[len(group)]
            listed.setdefault(word, _GROUPS.get(word, summary))
    return listed
