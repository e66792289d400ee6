"""Asks a model to score a conversation against a rubric. Judgements are never cached."""

from collections.abc import Mapping

from gate.core.case import Rubric
from gate.core.transcript import Transcript
from gate.core.trial import Judgement
from gate.judge import prompt, reply
from gate.llm.client import Client
from gate.llm.meter import Meter


class ModelJudge:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def score(
        self,
        rubric: Rubric,
        transcript: Transcript,
        threshold: float,
        meter: Meter,
        given: Mapping[str, str] | None = None,
    ) -> Judgement:
        """`given` holds texts that the criteria refer to, by title. Raises TrialError if the judge could not tell."""
        messages = prompt.messages(rubric, transcript, given)
        return await self._client.structured(
            messages, reply.schema(rubric), lambda data: reply.read(data, rubric, threshold), meter
        )
