"""Sends a run to Langfuse while its trials are played, and reports at the end what was accepted."""

import json
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import wait
from dataclasses import asdict, dataclass
from typing import TypeVar
from urllib.parse import quote, urlencode

from gate.core.run import Run, Tracing
from gate.core.text import count
from gate.core.trial import Side, Trial
from gate.integrations.background import in_background
from gate.integrations.langfuse.client import Json, LangfuseClient
from gate.integrations.langfuse.content import RunContent
from gate.integrations.langfuse.labels import in_experiment
from gate.integrations.langfuse.pacing import ErrorKind, LangfuseError
from gate.integrations.langfuse.receipts import Receipts, RecordKind, ServerIds
from gate.integrations.langfuse.scores import Score, change_scores, replacing_time, run_scores, trial_scores
from gate.integrations.langfuse.senders import Dataset, TraceSender
from gate.integrations.langfuse.work import BatchEntry, DeliveryStatus, TrialQueue, batches

T = TypeVar("T")

_TRACE_BYTES = 2_000_000  # of 5 MB allowed; larger batches have been seen to time out
_SCORE_BYTES = 900_000  # of 1 MB allowed
_MOST_SCORES = 200  # the server stores each one before it answers
_TRACE_LINGER, _SCORE_LINGER = 1.0, 5.0
_WORKERS = 4
_LOOKUP_SECONDS_AT_END = 5.0
SHORTFALL = "Langfuse did not accept "


@dataclass(frozen=True, slots=True)
class DeliveryReport:
    tracing: Tracing
    missing: Mapping[RecordKind, tuple[int, str]]  # how many were not accepted, and why
    sent: Mapping[RecordKind, int]  # by this delivery, not counting earlier ones

    @property
    def complete(self) -> bool:
        """Whether everything was accepted. Dataset items do not count, because an experiment works without them."""
        return self.missing.keys() <= {RecordKind.ITEM}

    def summary(self) -> str:
        tracing = self.tracing
        accepted = f"{count(tracing.traces_accepted, 'trace')} and {count(tracing.scores_accepted, 'score')}"
        missing = f"{count(tracing.traces_failed, 'trace')} and {count(tracing.scores_failed, 'score')}"
        return f"Langfuse accepted {accepted}; not accepted: {missing}"

    def shortfall(self) -> str | None:
        by_cause: dict[str, list[str]] = {}
        for kind, (number, cause) in self.missing.items():
            by_cause.setdefault(cause, []).append(count(number, kind))
        parts = [f"{', '.join(counts)} ({cause})" for cause, counts in by_cause.items()]
        return SHORTFALL + " and ".join(parts) if parts else None


class Delivery:
    """Call `add` for each trial of the journal, in its order, whether before or after `start`."""

    def __init__(self, client: LangfuseClient, content: RunContent, receipts: Receipts, began: float) -> None:
        self._content = content
        self._labels = content.labels
        self._receipts = receipts
        self._began = began
        self._client, self._pacer = client, client.pacer
        self._status = DeliveryStatus(receipts)
        self._queue = TrialQueue(content.read)
        self._traces = TraceSender(client, self._status)
        self._dataset = Dataset(client, self._status, self._labels)
        self._project: str | None = None
        self._dataset_id: str | None = None
        self._has_dataset = False
        self._unanswered: list[tuple[float, list[str]]] = []
        self._sides: set[Side] = set()  # the sides that have an experiment in the linked dataset
        self._changes: list[Score] = []  # these two are known when the run has ended
        self._totals: list[Score] = []
        self._ids_known, self._linked = threading.Event(), threading.Event()
        self._status.expect(RecordKind.ITEM, [self._labels.item_id(case_id) for case_id in content.own_cases])
        self._load_receipts()

    def start(self, wait_seconds: float = 0.0) -> None:
        """Starts sending. Waits up to `wait_seconds` for the experiments' ids, which the agent's own spans need."""
        self._delivering = in_background(self._deliver)
        until = time.monotonic() + wait_seconds
        while time.monotonic() < until and not (self._ids_known.wait(0.02) or self._pacer.unresolved_error):
            pass

    def add(self, trial: Trial) -> None:
        self._status.expect(RecordKind.TRACE, [trial.trace_id])
        self._status.expect(RecordKind.SCORE, [score.receipt for score in trial_scores(trial)])
        if in_experiment(trial):
            if self._labels.is_in_linked_dataset(trial.case_id):
                self._sides.add(trial.side)
            self._status.expect(RecordKind.LINK, [trial.trace_id])
        self._queue.length += 1

    def finish(self, run: Run, seconds: float = math.inf, out_of_time: Callable[[], bool] = bool) -> DeliveryReport:
        """Sends the run's own scores and waits for the rest. A shard leaves its changes and totals to the merge."""
        if not run.shard:
            at = replacing_time(self._began, time.time())
            self._changes = list(change_scores(run, at))
            self._totals = list(run_scores(run, self._sides, self._labels, at))
            self._status.expect(RecordKind.SCORE, [score.receipt for score in self._changes + self._totals])
        self._pacer.close(seconds)
        self._queue.complete.set()
        while not (wait([self._delivering], 0.02).done or out_of_time() or time.monotonic() > self._pacer.deadline):
            pass
        self.close()
        return self._report()

    def close(self) -> None:
        """Stops sending, and closes the connections. `finish` calls it, and so must a run that ends before that."""
        self._pacer.close(0)
        self._queue.complete.set()
        self._client.close()

    def _deliver(self) -> None:
        with self._status.recording_errors(*RecordKind):
            self._look_up_server()
            self._load_receipts()
            ids = self._labels.ids = self._labels.ids or ServerIds(self._project, self._dataset_id)
            self._ids_known.set()
            self._receipts.note(to=self._client.credentials.fingerprint, project=self._project_url())
            self._receipts.note(ids=asdict(ids))
            wait([in_background(sender) for sender in (self._send_traces, self._send_scores, self._send_dataset)])
        self._ids_known.set()

    def _look_up_server(self) -> None:
        """Asks for the server's version, the project and the dataset in parallel. Traces can be sent without them."""
        client = self._client

        def project() -> None:
            self._project = client.project_id()

        def dataset() -> None:
            with self._status.recording_errors(RecordKind.ITEM, RecordKind.LINK):
                if self._status.count(RecordKind.ITEM)[1] or not (self._labels.ids or self._labels.run.datasets):
                    self._dataset_id = client.dataset_id(self._labels.dataset)
                self._has_dataset = True

        questions = [in_background(question) for question in (client.learn_version, project, dataset)]
        while wait(questions, 0.05).not_done:
            if client.has_answered and self._pacer.deadline_set_for(_LOOKUP_SECONDS_AT_END):
                return
        if not client.has_answered:
            questions[0].result()  # raises the reason why the server cannot be reached

    def _load_receipts(self) -> None:
        """Reads what earlier deliveries of this run have already sent."""
        earlier = self._receipts.already_sent(self._client.credentials.fingerprint, self._project_url())
        for kind, keys in earlier.accepted.items():
            self._status.mark_already_stored(kind, keys)
        self._dataset.runs |= earlier.runs
        self._unanswered = list(earlier.unanswered.values())
        self._labels.ids = self._labels.ids or earlier.ids

    def _project_url(self) -> str | None:
        project = self._project or (self._labels.ids.project if self._labels.ids else None)
        return project and f"{self._client.credentials.url}/project/{quote(project, safe='')}"

    def _send_traces(self) -> None:
        def entries() -> Iterator[BatchEntry[bytes] | None]:
            for trial in self._queue.follow():
                if trial is None:
                    yield None
                elif self._status.is_pending(RecordKind.TRACE, trial.trace_id):
                    encoded = self._content.trace(trial)
                    yield BatchEntry(trial.trace_id, encoded, len(encoded))

        with self._status.recording_errors(RecordKind.TRACE):
            for sent, ids in self._unanswered:
                self._traces.resolve_unanswered(sent, ids)
            self._send(RecordKind.TRACE, batches(entries(), _TRACE_BYTES, _TRACE_LINGER), self._traces.send)

    def _send_scores(self) -> None:
        def entries(scores: Iterable[Score]) -> Iterator[BatchEntry[Json]]:
            for score in scores:
                if self._status.is_pending(RecordKind.SCORE, score.receipt):
                    body = score.body(self._labels)
                    if self._client.is_v3 and score.side:
                        body["datasetRunId"] = self._dataset.experiment_id(score.side)
                    if body.get("datasetRunId", True):
                        yield BatchEntry(score.receipt, body, len(json.dumps(body)) + 100)

        def everything() -> Iterator[BatchEntry[Json] | None]:
            for trial in self._queue.follow():
                yield from entries(self._content.scores(trial)) if trial else [None]
            yield from entries(self._changes)
            while self._client.is_v3 and self._sides - self._dataset.runs.keys() and not self._linked.wait(0.05):
                yield None
            yield from entries(self._totals)

        def send(batch: list[BatchEntry[Json]]) -> None:
            positions, accepted, cause = self._client.send_scores([entry.content for entry in batch])
            keys = [batch[position].key for position in positions]
            self._status.mark_accepted(RecordKind.SCORE, keys, accepted - len(keys))
            if cause:
                raise LangfuseError(ErrorKind.REJECTED, cause)

        most = math.inf if self._pacer.has_few_requests else _MOST_SCORES
        self._send(RecordKind.SCORE, batches(everything(), _SCORE_BYTES, _SCORE_LINGER, most), send)

    def _send_dataset(self) -> None:
        with self._status.recording_errors(RecordKind.ITEM, RecordKind.LINK):
            if self._has_dataset:
                self._dataset.send_items(self._content.own_cases)
                if self._client.is_v3:
                    self._dataset.send_links(self._queue.follow())
        self._linked.set()

    def _send(
        self, kind: RecordKind, jobs: Iterator[list[BatchEntry[T]]], send: Callable[[list[BatchEntry[T]]], None]
    ) -> None:
        def send_or_split(batch: list[BatchEntry[T]]) -> None:
            """Halves a batch that is too large for a busy server, or for a proxy in front of it."""
            try:
                send(batch)
            except LangfuseError as error:
                if error.kind is not ErrorKind.TOO_LARGE:
                    raise
                if len(batch) == 1:
                    self._status.causes.setdefault(kind, str(error))
                else:
                    send_or_split(batch[: len(batch) // 2])
                    send_or_split(batch[len(batch) // 2 :])

        self._status.run_jobs(kind, jobs, send_or_split, _WORKERS)

    def _report(self) -> DeliveryReport:
        counts = {
            kind: self._status.count(kind) for kind in RecordKind if kind is not RecordKind.LINK or self._client.is_v3
        }
        tracing = Tracing("", None, *counts[RecordKind.TRACE], *counts[RecordKind.SCORE])
        if tracing.traces_accepted:
            project_url = self._project_url()
            tracing.trace_url = f"{project_url}/traces/" if project_url else f"{self._client.credentials.url}/trace/"
            tracing.comparison_url = project_url and self._comparison(project_url)
        causes = self._status.causes
        silent = "" if self._client.has_answered else f"{self._client.credentials.url} did not answer"
        otherwise = self._pacer.unresolved_error or silent or causes.get(RecordKind.LINK) or "the time for it ran out"
        missing = {kind: (lost, causes.get(kind, otherwise)) for kind, (_, lost) in counts.items() if lost}
        return DeliveryReport(tracing, missing, dict(self._status.sent))

    def _comparison(self, project_url: str) -> str | None:
        sides = [side for side in (Side.BASELINE, Side.DRAFT) if side in self._sides]
        ids = [found for side in sides if (found := self._dataset.experiment_id(side))]
        if not ids:
            return None
        if self._client.is_v3:
            dataset = quote(self._labels.dataset_id(), safe="")
            return f"{project_url}/datasets/{dataset}/compare?{urlencode({'runs': ids}, doseq=True)}"
        query = dict(zip(("baseline", "c"), ids, strict=False))
        query["itemVisibility"] = "all"  # by default, a case that main did not play is hidden
        return f"{project_url}/experiments/results?{urlencode(query)}"
