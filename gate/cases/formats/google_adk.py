"""Reads the eval sets of Google's Agent Development Kit, in the form with `eval_cases` and in the older lists."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import AliasGenerator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from gate.cases.formats.sheets.sheet_row import tidy_name
from gate.cases.source import Source, read_each
from gate.checks.judged import Semantic
from gate.checks.tools import ToolCalled, ToolOrder
from gate.config.validation import Data, DataMap, Model, Path, Text, validate
from gate.config.yaml_tree import is_null, locate
from gate.core.case import Case, Criterion, Mock, Rubric, Turn
from gate.core.check import Check
from gate.core.limits import MAX_CASES

FORMAT = "google-adk"


class _Lenient(Model):
    """The kit writes many keys that say nothing about the test, and takes every key in camel case too."""

    model_config = ConfigDict(
        extra="ignore", alias_generator=AliasGenerator(validation_alias=to_camel), validate_by_name=True
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        return {key: part for key, part in data.items() if not is_null(part)} if isinstance(data, dict) else data


class _Call(_Lenient):
    name: Text
    args: DataMap | None = None


class _Part(_Lenient):
    text: str | None = None
    thought: bool | None = None
    function_call: _Call | None = None
    inline_data: Data = None
    file_data: Data = None


class _Content(_Lenient):
    parts: list[_Part] | None = None

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts or () if part.text and not part.thought).strip()


class _Event(_Lenient):
    content: _Content | None = None


class _Steps(_Lenient):
    tool_uses: list[_Call] | None = None
    invocation_events: list[_Event] | None = None

    @property
    def calls(self) -> list[_Call]:
        parts = (part for event in self.invocation_events or () if event.content for part in event.content.parts or ())
        return self.tool_uses or [part.function_call for part in parts if part.function_call]


class _RubricText(_Lenient):
    text_property: Text


class _Rubric(_Lenient):
    rubric_content: _RubricText


class _Invocation(_Lenient):
    user_content: _Content
    final_response: _Content | None = None
    intermediate_data: _Steps | None = None
    rubrics: list[_Rubric] | None = None


class _Scenario(_Lenient):
    starting_prompt: Text
    conversation_plan: Text


class _Session(_Lenient):
    state: DataMap | None = None


class _EvalCase(_Lenient):
    eval_id: Text
    conversation: list[_Invocation] | None = None
    conversation_scenario: _Scenario | None = None
    session_input: _Session | None = None
    rubrics: list[_Rubric] | None = None


class _OldCall(_Lenient):
    tool_name: Text
    tool_input: DataMap | None = None
    mock_tool_output: Data = None


class _OldTurn(_Lenient):
    query: Text
    expected_tool_use: list[_OldCall] | None = None
    reference: str | None = None


class _OldCase(_Lenient):
    name: Text
    data: Annotated[list[_OldTurn], Field(min_length=1)]
    initial_session: _Session | None = None


def read(document: Any, source: Source) -> list[Case]:
    """An older list of turns is one conversation. An older list of `name` and `data` is several."""
    if isinstance(document, list) and not (isinstance(document[0], dict) and "data" in document[0]):
        turns = read_each(range(len(document)), lambda at: validate(_OldTurn, document, source.shown, [at]))
        name = source.path.stem.removesuffix(".test").removesuffix(".evalset")
        return [_old_case(name, turns, None, document, (), source)]
    key = None if isinstance(document, list) else "eval_cases" if "eval_cases" in document else "evalCases"
    listed, above = (document, ()) if key is None else (document[key], (key,))
    if not isinstance(listed, list) or not listed:
        raise source.refuse(document, above, "holds no case", 'add one under "eval_cases", or delete the file')
    if len(listed) > MAX_CASES:
        raise source.refuse(document, (), f"passes the limit of {MAX_CASES:,} cases", "list fewer")

    def read_one(index: int) -> Case:
        if key:
            return _eval_case(document, (key, index), source)
        old = validate(_OldCase, document, source.shown, [index])
        return _old_case(old.name, old.data, old.initial_session, document, (index, "data"), source)

    return read_each(range(len(listed)), read_one)


def _eval_case(document: Any, path: Path, source: Source) -> Case:
    raw, line = validate(_EvalCase, document, source.shown, path), locate(document, path)[0]
    invocations, scenario = raw.conversation or [], raw.conversation_scenario
    if not (invocations or scenario):
        raise source.refuse(document, path, "the case has no conversation", 'give it a "conversation"')
    turns = []
    for index, said in enumerate(invocations):
        calls = said.intermediate_data.calls if said.intermediate_data else []
        reference = said.final_response.text if said.final_response else ""
        checks = _checks(calls, reference, locate(document, (*path, "conversation", index))[0])
        turns.append(Turn(said.user_content.text, checks))
    texts = [it.rubric_content.text_property for it in raw.rubrics or ()] + [
        (f"In the reply to message {number}: " if invocations[1:] else "") + it.rubric_content.text_property
        for number, said in enumerate(invocations, 1)
        for it in said.rubrics or ()
    ]
    case = replace(
        _case(
            raw.eval_id, turns or [Turn(scenario.starting_prompt if scenario else "")], raw.session_input, line, source
        ),
        script=scenario.conversation_plan if scenario and not turns else None,
        rubric=Rubric(tuple(Criterion(text, 1 / len(texts)) for text in texts)) if texts else None,
    )
    parts = (part for said in invocations for part in said.user_content.parts or ())
    if any(part.inline_data or part.file_data for part in parts) or not all(turn.user for turn in case.turns):
        cause = f'"{case.name}" has a message that is not text, which gate cannot send, so the case is off'
        source.context.warnings.append(f"{source.shown}:{line}: {cause}")
        case = replace(case, enabled=False)
    return replace(case, skipped=not case.tests_something)


def _old_case(
    name: str, written: list[_OldTurn], session: _Session | None, document: Any, path: Path, source: Source
) -> Case:
    turns, mocks = [], []
    for index, turn in enumerate(written):
        uses = turn.expected_tool_use or []
        calls = [_Call(name=use.tool_name, args=use.tool_input) for use in uses]
        checks = _checks(calls, (turn.reference or "").strip(), locate(document, (*path, index))[0])
        turns.append(Turn(turn.query, checks))
        mocked = (use for use in uses if use.mock_tool_output is not None)
        mocks += [Mock(use.tool_name, use.tool_input or {}, use.mock_tool_output) for use in mocked]
    case = replace(_case(name, turns, session, locate(document, path[:1])[0], source), mocks=tuple(mocks))
    return replace(case, skipped=not case.tests_something)


def _case(name: str, turns: list[Turn], session: _Session | None, line: int, source: Source) -> Case:
    variables = session.state or {} if session else {}
    return Case(
        name=tidy_name(name), file=source.file, line=line, format=FORMAT, turns=tuple(turns), variables=variables
    )


def _checks(calls: list[_Call], reference: str, line: int) -> tuple[Check, ...]:
    checks: list[Check] = []
    if calls:
        patterns = [{"name": call.name} | ({"arguments": call.args} if call.args else {}) for call in calls]
        checks.append(ToolCalled(patterns, line))
    if len(names := dict.fromkeys(call.name for call in calls)) > 1:
        checks.append(ToolOrder([{"name": name} for name in names], line))
    if reference:
        checks.append(Semantic({"reference": reference, "threshold": None}, line))
    return tuple(checks)
