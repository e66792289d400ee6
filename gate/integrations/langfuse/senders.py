"""The senders of traces and of the dataset. Both first find out what the server already has."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from gate.core.case import Case
from gate.core.json_data import dig
from gate.core.trial import Side, Trial
from gate.integrations.langfuse import reading
from gate.integrations.langfuse.client import Json, LangfuseClient
from gate.integrations.langfuse.content import is_placeholder, item_of
from gate.integrations.langfuse.labels import Labels, conversation_span, in_experiment
from gate.integrations.langfuse.pacing import ErrorKind, LangfuseError
from gate.integrations.langfuse.receipts import RecordKind
from gate.integrations.langfuse.work import BatchEntry, DeliveryStatus

_LAG = 30.0  # seconds until what Langfuse accepted can be read
_LAG_AT_END = 4.0  # at the end of a run, the risk of a duplicate is better than a trace that is missing
_WORKERS = 16  # these endpoints take only one item in each request


@dataclass(slots=True)
class TraceSender:
    """Sends traces so that none is stored twice."""

    client: LangfuseClient
    status: DeliveryStatus

    def send(self, batch: list[BatchEntry[bytes]]) -> None:
        ids = [entry.key for entry in batch]
        unanswered_since: float | None = None

        def attempt() -> None:
            nonlocal unanswered_since
            if unanswered_since and self._arrived(ids[0], unanswered_since):
                return
            unanswered_since = None
            self.status.receipts.note(sending=ids, at=time.time())  # first, in case the process is killed
            try:
                self.client.send_traces([entry.content for entry in batch])
            except LangfuseError as error:
                if error.kind is ErrorKind.UNANSWERED:
                    unanswered_since = time.time()
                else:
                    self.status.receipts.note(refused=ids[0])
                raise

        self.client.pacer.call("tracing", attempt)
        self.status.mark_accepted(RecordKind.TRACE, ids)

    def resolve_unanswered(self, sent: float, ids: list[str]) -> None:
        """Finds out whether a batch arrived that an earlier delivery sent without getting an answer."""
        if self._arrived(ids[0], sent):
            self.status.receipts.accepted(RecordKind.TRACE, ids)
            self.status.mark_already_stored(RecordKind.TRACE, ids)
        else:
            self.status.receipts.note(refused=ids[0])

    def _arrived(self, trace_id: str, sent: float) -> bool:
        """Whether the batch with this trace was stored. Langfuse queues a batch whole, so one trace is enough."""
        if time.time() - sent < _LAG and self._is_stored(trace_id):
            return True
        while 0 <= time.time() - sent < _LAG and not self.client.pacer.deadline_set_for(_LAG_AT_END):
            time.sleep(0.1)
        return self._is_stored(trace_id)

    def _is_stored(self, trace_id: str) -> bool:
        """Looks for a span of ours, as the agent may have sent its own under the same trace id."""
        found = reading.observations(self.client, {"trace": trace_id}, "core")
        ours = conversation_span(trace_id)
        try:
            return any(observation.get("id") == ours for observation in found)
        except LangfuseError as error:
            if error.status is None:
                raise
            return False  # the server will not say, and a duplicate is better than a lost trace


@dataclass(slots=True)
class Dataset:
    """Brings the dataset's items up to date, and on v3 puts the traces into its runs."""

    client: LangfuseClient
    status: DeliveryStatus
    labels: Labels
    runs: dict[str, str] = field(default_factory=dict)  # v3's id of each side's run

    def send_items(self, cases: Mapping[str, Case]) -> None:
        """Sends only new or changed items, so that a large suite is complete after a few rate-limited runs."""
        status, labels = self.status, self.labels
        pending = [case for case in cases.values() if status.is_pending(RecordKind.ITEM, labels.item_id(case.id))]
        stored = self._stored() if pending else {}

        def outdated() -> Iterator[Json]:
            for case in pending:
                item = item_of(case, labels)
                key, fingerprint = item["id"], item["metadata"]["fingerprint"]
                if key in stored and (is_placeholder(case) or stored[key] == fingerprint):
                    status.mark_already_stored(RecordKind.ITEM, [key])
                else:
                    yield item

        def send(item: Json) -> None:
            # The list leaves out archived items. An empty one nearly always means a new dataset, so it is trusted.
            if stored and item["id"] not in stored and self.client.is_archived(item["id"]):
                status.mark_already_stored(RecordKind.ITEM, [item["id"]])
            else:
                self.client.send_item(item)
                status.mark_accepted(RecordKind.ITEM, [item["id"]])

        status.run_jobs(RecordKind.ITEM, outdated(), send, min(_WORKERS, len(pending)))

    def send_links(self, trials: Iterator[Trial | None]) -> None:
        def send(trial: Trial) -> None:
            link = {
                "runName": self.labels.experiment_name(trial.side),
                "metadata": self.labels.of_side(trial.side),
                "datasetItemId": self.labels.item_id(trial.case_id),
                "traceId": trial.trace_id,
                "observationId": conversation_span(trial.trace_id),
            }
            try:
                run_id = self.client.send_link(link)
            except LangfuseError as error:
                if error.status != 404 or not self.client.is_archived(self.labels.item_id(trial.case_id)):
                    raise
                self.status.mark_already_stored(RecordKind.LINK, [trial.trace_id])  # it stays out of the run
                return
            if trial.side not in self.runs and self.labels.is_in_linked_dataset(trial.case_id):
                self.runs[trial.side] = run_id
                self.status.receipts.note(runs={trial.side: run_id})
            self.status.mark_accepted(RecordKind.LINK, [trial.trace_id])

        pending = (
            trial
            for trial in trials
            if trial and in_experiment(trial) and self.status.is_pending(RecordKind.LINK, trial.trace_id)
        )
        self.status.run_jobs(RecordKind.LINK, pending, send, _WORKERS)

    def experiment_id(self, side: Side) -> str | None:
        return self.runs.get(side) if self.client.is_v3 else self.labels.experiment_id(side)

    def _stored(self) -> dict[str, Any]:
        """The fingerprints of the server's items."""
        stored: dict[str, Any] = {}

        def read(page: int) -> int:
            found, pages, _ = self.client.items(self.labels.dataset, page)
            stored.update({key: dig(item, "metadata", "fingerprint") for key, item in found.items()})
            return pages

        try:
            pages = read(1)
        except LangfuseError as error:
            if error.no_such_route:
                return {}  # every item is sent, and replaces itself
            raise
        self.status.run_jobs(RecordKind.ITEM, iter(range(2, pages + 1)), read, min(_WORKERS, pages - 1))
        return stored
