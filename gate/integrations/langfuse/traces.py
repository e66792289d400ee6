"""Sends traces so that none is stored twice."""

import time
from functools import partial

from gate.integrations.langfuse import reading
from gate.integrations.langfuse.client import ErrorKind, LangfuseClient, LangfuseError
from gate.integrations.langfuse.delivery_status import DeliveryStatus
from gate.integrations.langfuse.labels import conversation_span
from gate.integrations.langfuse.pacing import Pacer
from gate.integrations.langfuse.receipts import Receipts, RecordKind
from gate.integrations.langfuse.trial_queue import BatchEntry

_LAG = 30.0  # seconds until what Langfuse accepted can be read
_LAG_AT_END = 4.0  # at the end of a run, the risk of a duplicate is better than a trace that is missing


class TraceSender:
    def __init__(self, client: LangfuseClient, pacer: Pacer, status: DeliveryStatus, receipts: Receipts) -> None:
        self._client = client
        self._pacer = pacer
        self._status = status
        self._receipts = receipts

    def send(self, batch: list[BatchEntry[bytes]]) -> None:
        ids = [entry.key for entry in batch]
        unanswered_since: float | None = None

        def attempt() -> None:
            nonlocal unanswered_since
            if unanswered_since and self._arrived(ids[0], unanswered_since):
                return
            unanswered_since = None
            self._receipts.sending(ids)
            try:
                self._client.send_traces([entry.content for entry in batch])
            except LangfuseError as error:
                if error.kind is ErrorKind.UNANSWERED:
                    unanswered_since = time.time()
                else:
                    self._receipts.note(refused=ids[0])
                raise

        self._pacer.call("tracing", attempt)
        self._status.mark_accepted(RecordKind.TRACE, ids)

    def resolve_unanswered(self, sent: float, ids: list[str]) -> None:
        """Finds out whether a batch arrived that an earlier delivery sent without getting an answer."""
        if self._arrived(ids[0], sent):
            self._receipts.accepted(RecordKind.TRACE, ids)
            self._status.mark_already_stored(RecordKind.TRACE, ids)
        else:
            self._receipts.note(refused=ids[0])

    def _arrived(self, trace_id: str, sent: float) -> bool:
        """Whether the batch with this trace was stored. Langfuse queues a batch whole, so one trace is enough."""
        look = partial(self._is_stored, trace_id)
        if time.time() - sent < _LAG and look():
            return True
        while 0 <= time.time() - sent < _LAG and not self._pacer.deadline_set_for(_LAG_AT_END):
            time.sleep(0.1)
        return look()

    def _is_stored(self, trace_id: str) -> bool:
        """Looks for a span of ours, as the agent may have sent its own under the same trace id."""
        found = reading.observations(self._client, self._pacer, {"trace": trace_id}, "core")
        ours = conversation_span(trace_id)
        try:
            return any(observation.get("id") == ours for observation in found)
        except LangfuseError as error:
            if error.status is None:
                raise
            return False  # the server will not say, and a duplicate is better than a lost trace
