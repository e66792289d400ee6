"""Sends traces so that none is stored twice."""

import time
from functools import partial

from gate.integrations.langfuse import reading
from gate.integrations.langfuse.backlog import BatchEntry
from gate.integrations.langfuse.client import Client, Refusal, Trouble
from gate.integrations.langfuse.labels import conversation_span
from gate.integrations.langfuse.ledger import Ledger
from gate.integrations.langfuse.pacing import Pacer
from gate.integrations.langfuse.receipts import Kind, Receipts

_LAG = 30.0  # seconds until what Langfuse accepted can be read
_LAG_IN_A_HURRY = 4.0  # at the end of a run, the risk of a duplicate is better than a trace that is missing


class TraceSender:
    def __init__(self, client: Client, pacer: Pacer, ledger: Ledger, receipts: Receipts) -> None:
        self._client = client
        self._pacer = pacer
        self._ledger = ledger
        self._receipts = receipts

    def send(self, batch: list[BatchEntry[bytes]]) -> None:
        ids = [parcel.key for parcel in batch]
        unanswered_since: float | None = None

        def attempt() -> None:
            nonlocal unanswered_since
            if unanswered_since and self._arrived(ids[0], unanswered_since):
                return
            unanswered_since = None
            self._receipts.sending(ids)
            try:
                self._client.send_traces([parcel.content for parcel in batch])
            except Refusal as refusal:
                if refusal.trouble is Trouble.UNANSWERED:
                    unanswered_since = time.time()
                else:
                    self._receipts.note(refused=ids[0])
                raise

        self._pacer.call("tracing", attempt)
        self._ledger.accept(Kind.TRACE, ids)

    def settle(self, sent: float, ids: list[str]) -> None:
        """Finds out whether a batch arrived that an earlier delivery sent without getting an answer."""
        if self._arrived(ids[0], sent):
            self._receipts.accepted(Kind.TRACE, ids)
            self._ledger.credit(Kind.TRACE, ids)
        else:
            self._receipts.note(refused=ids[0])

    def _arrived(self, trace_id: str, sent: float) -> bool:
        """Whether the batch with this trace was stored. Langfuse queues a batch whole, so one trace is enough."""
        look = partial(self._is_stored, trace_id)
        if time.time() - sent < _LAG and look():
            return True
        while 0 <= time.time() - sent < _LAG and not self._pacer.hurried_for(_LAG_IN_A_HURRY):
            time.sleep(0.1)
        return look()

    def _is_stored(self, trace_id: str) -> bool:
        """Looks for a span of ours, as the agent may have sent its own under the same trace id."""
        found = reading.observations(self._client, self._pacer, {"trace": trace_id}, "core")
        ours = conversation_span(trace_id)
        try:
            return any(observation.get("id") == ours for observation in found)
        except Refusal as refusal:
            if refusal.status is None:
                raise
            return False  # the server will not say, and a duplicate is better than a lost trace
