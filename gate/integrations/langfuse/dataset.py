"""Brings the dataset's items up to date, and on v3 puts the traces into its runs."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from gate.core.case import Case
from gate.core.trial import Side, Trial
from gate.integrations.langfuse.client import LangfuseClient, LangfuseError
from gate.integrations.langfuse.delivery_status import DeliveryStatus
from gate.integrations.langfuse.items import DatasetItem, is_placeholder, item_of
from gate.integrations.langfuse.labels import Labels, conversation_span, in_experiment
from gate.integrations.langfuse.pacing import Pacer
from gate.integrations.langfuse.receipts import Receipts, RecordKind

_WORKERS = 16  # these endpoints take only one item in each request


class Dataset:
    def __init__(
        self, client: LangfuseClient, pacer: Pacer, status: DeliveryStatus, receipts: Receipts, labels: Labels
    ) -> None:
        self._client = client
        self._pacer = pacer
        self._status = status
        self._receipts = receipts
        self._labels = labels
        self.runs: dict[str, str] = {}  # v3's id of each side's run

    def send_items(self, cases: Mapping[str, Case]) -> None:
        """Sends only new or changed items, so that a large suite is complete after a few rate-limited runs."""
        status, labels = self._status, self._labels
        pending = [case for case in cases.values() if status.is_pending(RecordKind.ITEM, labels.item_id(case.id))]
        stored = self._stored() if pending else {}

        def outdated() -> Iterator[DatasetItem]:
            for case in pending:
                item = item_of(case, labels)
                if item.id in stored and (is_placeholder(case) or stored[item.id] == item.metadata["fingerprint"]):
                    status.mark_already_stored(RecordKind.ITEM, [item.id])
                else:
                    yield item

        def send(item: DatasetItem) -> None:
            self._pacer.call("datasets", partial(self._client.send_item, labels.dataset, item))
            status.mark_accepted(RecordKind.ITEM, [item.id])

        status.run_jobs(RecordKind.ITEM, outdated(), send, min(_WORKERS, len(pending)))

    def send_links(self, trials: Iterator[Trial | None]) -> None:
        def send(trial: Trial) -> None:
            link = {
                "runName": self._labels.experiment_name(trial.side),
                "metadata": self._labels.of_side(trial.side),
                "datasetItemId": self._labels.item_id(trial.case_id),
                "traceId": trial.trace_id,
                "observationId": conversation_span(trial.trace_id),
            }
            run_id = self._pacer.call("datasets", partial(self._client.send_link, link))
            if trial.side not in self.runs:
                self.runs[trial.side] = run_id
                self._receipts.note(runs={trial.side: run_id})
            self._status.mark_accepted(RecordKind.LINK, [trial.trace_id])

        pending = (
            trial
            for trial in trials
            if trial and in_experiment(trial) and self._status.is_pending(RecordKind.LINK, trial.trace_id)
        )
        self._status.run_jobs(RecordKind.LINK, pending, send, _WORKERS)

    def experiment_id(self, side: Side) -> str | None:
        return self.runs.get(side) if self._client.is_v3 else self._labels.experiment_id(side)

    def _stored(self) -> dict[str, Any]:
        """The fingerprints of the server's items."""
        stored: dict[str, Any] = {}

        def read(page: int) -> int:
            found, pages = self._pacer.call("datasets", partial(self._client.items, self._labels.dataset, page))
            stored.update(found)
            return pages

        try:
            pages = read(1)
        except LangfuseError as error:
            if error.no_such_route:
                return {}  # every item is sent, and replaces itself
            raise
        self._status.run_jobs(RecordKind.ITEM, iter(range(2, pages + 1)), read, min(_WORKERS, pages - 1))
        return stored
