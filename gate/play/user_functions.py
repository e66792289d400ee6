"""Calls the user's hooks around a trial, and the functions of its `python` checks."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from gate.agents.function_workers import FunctionBroke, FunctionWorkers, LentWorker
from gate.cases.variables import unfilled_problem, with_variables
from gate.core.case import Case
from gate.core.errors import CannotTell, FaultKind, Problem, TrialError, raise_any, with_remedy
from gate.core.secret_values import secrets_in_variable
from gate.core.secrets import Redactor
from gate.core.text import as_json, as_text, clip, one_line
from gate.core.transcript import Transcript
from gate.core.trial import Outcome, Trial
from gate.core.user_code import FunctionAnswer, UserFunction

_LONGEST_MESSAGE = 2000
_SECONDS_AFTER_INTERRUPT = 5


@dataclass(slots=True)
class TrialFunctions:
    """The functions of one trial. They share a process, so a hook can leave something for a check in a global."""

    case: Case  # after `before_trial`, with that hook's variables filled in
    trial: Trial
    worker: LentWorker
    redactor: Redactor

    async def check(self, function: UserFunction, arguments: dict[str, Any], turn: int | None) -> FunctionAnswer:
        answer = await self._call(function, arguments, self._given(turn))
        purpose, result = one_line(answer.get("purpose", "")), answer.get("returned")
        if "asserted" in answer:
            return FunctionAnswer(clip(answer["asserted"], _LONGEST_MESSAGE), purpose=purpose)
        if cause := _why_no_result(answer):
            return FunctionAnswer(error=f"{function.reference} {cause}")
        if result is None or isinstance(result, bool):
            failure = f"{function.reference} returned False{purpose and ': '}{purpose}" if result is False else ""
            return FunctionAnswer(failure, purpose=purpose)
        remedy = "return True, False or nothing, or use `assert` to give a reason"
        return FunctionAnswer(error=with_remedy(f"{function.reference} returned {_shown(result)}", remedy))

    async def before_trial(self) -> None:
        if (hook := self.case.hooks.before_trial) is None:
            return
        variables = await self._call_hook("before_trial", hook, self._given(None))
        if variables is not None and not isinstance(variables, dict):
            raise _hook_error("before_trial", hook, f"returned {_shown(variables)}; return a dict, or nothing")
        texts = {name: as_text(value) for name, value in (variables or {}).items()}
        if secrets := [secret for name, text in texts.items() for secret in secrets_in_variable(name, text)]:
            self.redactor.add(secrets)
        if missing := next((name for name in self.case.from_hook if name not in texts), None):
            raise _hook_error("before_trial", hook, f'did not return "{missing}", and no row of `for_each` has it')
        own = self.case.variables
        if clash := next((name for name, value in (variables or {}).items() if own.get(name, value) != value), None):
            raise _hook_error("before_trial", hook, f'returned "{clash}", which the case sets too; rename one of them')
        self.case = with_variables(self.case, variables or {})
        if problem := unfilled_problem(self.case):
            cause = f"leaves a check unusable (line {problem.line}): {with_remedy(problem.cause, problem.remedy)}"
            raise _hook_error("before_trial", hook, cause)

    async def after_trial(self, outcome: Outcome) -> None:
        if hook := self.case.hooks.after_trial:
            await self._call_hook("after_trial", hook, self._given(None) | {"outcome": outcome})

    async def _call_hook(self, name: str, hook: UserFunction, given: dict[str, Any]) -> Any:
        answer = await self._call(hook, {}, given)
        if cause := _why_no_result(answer):
            raise _hook_error(name, hook, cause)
        return answer["returned"]

    async def _call(self, function: UserFunction, arguments: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
        try:
            return await self.worker.call(function, arguments, given)
        except FunctionBroke as error:
            return {"broke": str(error)}

    def _given(self, turn: int | None) -> dict[str, Any]:
        transcript = self.trial.transcript
        exchanges = transcript.exchanges if turn is None else transcript.exchanges[: turn + 1]
        turns = [
            {"user": it.user, "reply": it.reply and it.reply.text, "tool_calls": _calls(transcript, index)}
            for index, it in enumerate(exchanges)
        ]
        return {
            "reply": turns[-1]["reply"] if turns else None,
            "turns": turns,
            "tool_calls": _calls(transcript, turn),
            "variables": self.case.variables,
            "conversation_id": self.trial.conversation_id,
            "side": self.trial.side,
            "case": self.case.name,
        }


@contextlib.asynccontextmanager
async def around_trial(workers: FunctionWorkers, case: Case, trial: Trial) -> AsyncIterator[TrialFunctions]:
    """Runs the hooks before and after the block. Raises TrialError if one fails, unless the block raised first."""
    async with workers.lend(function for function, _ in case.function_calls()) as worker:
        functions = TrialFunctions(case, trial, worker, workers.context.redactor)
        try:
            await functions.before_trial()
            yield functions
        except (TrialError, asyncio.CancelledError) as error:
            with contextlib.suppress(TrialError, TimeoutError):
                async with asyncio.timeout(None if isinstance(error, TrialError) else _SECONDS_AFTER_INTERRUPT):
                    await functions.after_trial(Outcome.ERROR)
            raise
        await functions.after_trial(trial.outcome)


async def require_functions(workers: FunctionWorkers, cases: Iterable[Case]) -> None:
    """Imports each function before anything is paid for. Raises InputError, or CannotTell if an import fails."""
    problems: list[Problem] = []
    seen = set()
    for case in cases:
        calls = list(case.function_calls())
        async with workers.lend(function for function, _ in calls) as worker:
            for function, arguments in calls:
                if (key := (function, *sorted(arguments))) not in seen:
                    seen.add(key)
                    is_hook = any(function is hook for hook in case.hooks.functions.values())
                    case_file = os.path.relpath(workers.context.folder / case.file)
                    file = workers.context.config_file if is_hook else case_file
                    problems += _problems(await _load(worker, function, arguments), file, function.line)
    raise_any(problems)


async def _load(worker: LentWorker, function: UserFunction, arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        answer = await worker.load(function, arguments)
    except FunctionBroke as error:
        raise CannotTell(f"{function.reference} {error}") from error
    if "raised" in answer:
        remedy = "it runs under the agent's interpreter, so install what it needs there"
        raise CannotTell(with_remedy(f"importing {function.reference} {_why_no_result(answer)}", remedy))
    return answer


def _problems(answer: dict[str, Any], file: str, line: int) -> Iterator[Problem]:
    if "bad_setting" in answer:
        cause, *own = answer["bad_setting"]
        usual = "write it as module:name, with the module found from the folder of gate.yaml"
        yield Problem(cause, own[0] if own else usual, file, line)
    elif "bad_syntax" in answer:
        cause, path, line = answer["bad_syntax"]
        yield Problem(f"is not valid Python ({cause})", "correct it", os.path.relpath(path) if path else file, line)


def _why_no_result(answer: dict[str, Any]) -> str:
    if "raised" in answer:
        return f"raised {clip(answer['raised'], _LONGEST_MESSAGE)}"
    if cannot_load := answer.get("bad_setting") or answer.get("bad_syntax"):
        return f"could not be loaded: {cannot_load[0]}"
    return str(answer.get("broke", ""))


def _hook_error(name: str, hook: UserFunction, cause: str) -> TrialError:
    return TrialError(FaultKind.HOOK, f"the hook {name} ({hook.reference}) {cause}")


def _shown(result: object) -> str:
    """The worker has already put into words any result other than a dict."""
    return one_line(result if isinstance(result, str) else as_json(result), 100)


def _calls(transcript: Transcript, turn: int | None) -> list[dict[str, Any]] | None:
    """None if the agent does not show its tool calls. A function that reads them then ends in an error."""
    if transcript.replies() and not transcript.shows_tools:
        return None
    fields = ("name", "arguments", "result", "error", "mocked")
    return [{name: getattr(call, name) for name in fields} for call in transcript.tool_calls(turn)]
