"""Runs a judged check with a judge that only notes what it was shown."""

import asyncio

from gate.core.check import Scope
from gate.core.trial import CriterionResult, Judgement


def shown_to_judge(check, transcript):
    """The message and the source that the judge got for the first turn, or the result if it was never asked."""
    shown = []

    async def ask_judge(criterion, seen, threshold, given):
        shown.append((given["Message to judge"], given.get("Source")))
        return Judgement([CriterionResult(criterion, 1.0, 1.0)], [], "", 1.0, 1.0)

    result = asyncio.run(check.run_async(Scope(transcript, 0, ask_judge)))
    return shown[0] if shown else result
