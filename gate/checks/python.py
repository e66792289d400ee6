"""The `python` check, which calls functions that the user wrote."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field

from gate.checks.call_patterns import format_call, format_calls
from gate.checks.lists import AllOf, OneOrMore
from gate.config.validation import DataMap, FunctionName, Model
from gate.core.check import Scope
from gate.core.trial import CheckResult
from gate.core.user_code import FileFinder, UserFunction


class PythonCall(Model):
    function: FunctionName
    with_: DataMap = Field(default_factory=dict, alias="with", description="Keyword arguments for the function.")


def _from_name(value: object) -> object:
    return {"function": value} if isinstance(value, str) else value


def _as_data(calls: list[PythonCall]) -> list[dict[str, Any]]:
    return [{"function": call.function} | ({"with": call.with_} if call.with_ else {}) for call in calls]


@dataclass(frozen=True)
class Python(AllOf[dict[str, Any]]):
    functions: tuple[UserFunction, ...] = field(default=(), compare=False)  # one for each item of the value

    kind = "python"
    shape = Annotated[OneOrMore[Annotated[PythonCall, BeforeValidator(_from_name)]], AfterValidator(_as_data)]
    names_files = True
    fills_data = True

    @property
    def calls(self) -> list[tuple[UserFunction, dict[str, Any]]]:
        return [(function, call.get("with", {})) for function, call in zip(self.functions, self.value, strict=True)]

    def with_files(self, finder: FileFinder) -> Self:
        functions = tuple(replace(finder.function(str(call["function"])), line=self.line) for call in self.value)
        value = [call | {"function": function.reference} for call, function in zip(self.value, functions, strict=True)]
        files = tuple(dict.fromkeys(function.file for function in functions if function.file))
        return replace(self, value=value, functions=functions, files=files)

    async def run_async(self, scope: Scope) -> CheckResult:
        assert scope.call_function
        answers = [await scope.call_function(function, arguments, scope.turn) for function, arguments in self.calls]
        failures = [answer.failure for answer in answers if answer.failure]
        if not failures and (error := next(filter(None, (answer.error for answer in answers)), None)):
            return self.error(error)
        expected = "\n".join(
            format_call(function.reference, arguments) + (f": {answer.purpose}" if answer.purpose else " passes")
            for (function, arguments), answer in zip(self.calls, answers, strict=True)
        )
        actual = f"{format_calls(scope.tool_calls)}\n{scope.text}" if scope.tool_calls else scope.text
        return self.result("; ".join(failures) or None, expected, actual)
