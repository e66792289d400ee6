"""Says in words what gate made of a case, so that a wrong guess can be seen before anything is played."""

from collections.abc import Iterator

from gate.cases.script import ScriptStep, read_script
from gate.core.case import Case
from gate.core.check import Check
from gate.core.text import as_text, one_line

_WIDTH = 400


def explain(case: Case) -> Iterator[str]:
    for turn in case.turns:
        yield f"user: {one_line(turn.user, _WIDTH)}"
        yield from (f"  {_check(check)}" for check in turn.checks)
    if case.script is not None:
        yield from _script(case.script)
    yield from map(_check, case.checks)
    if case.rubric:
        for criterion in case.rubric.criteria:
            yield f"criterion ({criterion.weight * 100:.3g}%): {one_line(criterion.text, _WIDTH)}"
        yield from (f"critical failure: {one_line(text, _WIDTH)}" for text in case.rubric.critical_failures)
    yield from (f"guess: {one_line(guess, _WIDTH)}" for guess in dict.fromkeys(case.guesses))


def _check(check: Check) -> str:
    return f"{check.kind}: {one_line(as_text(check.value), _WIDTH)}"


def _script(text: str) -> Iterator[str]:
    script = read_script(text)
    if script.steps is None:
        yield f"script without steps, which the model plays freely: {one_line(script.background, _WIDTH)}"
        return
    if script.background:
        yield f"background for the model, not a step: {one_line(script.background, _WIDTH)}"
    for part in script.outline:
        yield one_line(f"never spoken: {part}" if isinstance(part, str) else _step(part), _WIDTH)


def _step(step: ScriptStep) -> str:
    condition = f" {'only if' if step.optional else 'when'} {step.condition}" if step.condition else ""
    if step.line:
        return f"step, sent word for word{condition}: {step.line}"
    how = "worded by the model" if step.is_speech else "worded or passed over by the model"
    return f"step, {how}{condition}: {step.instruction}"
