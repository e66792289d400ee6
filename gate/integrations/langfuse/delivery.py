"""Sends a run to Langfuse while its trials are played, and reports at the end what was accepted."""

import json
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import partial
from typing import TypeVar
from urllib.parse import quote, urlencode

from gate.config.langfuse import CloudPlan
from gate.core.run import Run, Tracing
from gate.core.trial import Side, Trial
from gate.integrations.langfuse.access import Access
from gate.integrations.langfuse.backlog import BatchEntry, TrialQueue, batches
from gate.integrations.langfuse.client import Client, Json, Refusal, Trouble
from gate.integrations.langfuse.content import Content
from gate.integrations.langfuse.dataset import Dataset
from gate.integrations.langfuse.labels import in_experiment
from gate.integrations.langfuse.ledger import Ledger, in_background
from gate.integrations.langfuse.pacing import Pacer
from gate.integrations.langfuse.receipts import Kind, Receipts, ServerIds
from gate.integrations.langfuse.scores import Score, change_scores, run_scores, trial_scores
from gate.integrations.langfuse.traces import TraceSender

T = TypeVar("T")

_TRACE_BYTES = 2_000_000  # of 5 MB allowed; larger batches have been seen to time out
_SCORE_BYTES = 900_000  # of 1 MB allowed
_TRACE_LINGER, _SCORE_LINGER = 1.0, 5.0
_WORKERS = 4
_GREETING_IN_A_HURRY = 5.0


@dataclass(frozen=True, slots=True)
class Report:
    tracing: Tracing
    missing: Mapping[Kind, tuple[int, str]]  # how many were not accepted, and why
    sent: Mapping[Kind, int]  # by this delivery, not counting earlier ones

    @property
    def whole(self) -> bool:
        """Whether everything was accepted. Dataset items do not count, because an experiment works without them."""
        return self.missing.keys() <= {Kind.ITEM}


class Delivery:
    """Call `add` for each trial of the journal, in its order, whether before or after `start`."""

    def __init__(
        self, access: Access, plan: CloudPlan | None, content: Content, receipts: Receipts, began: float
    ) -> None:
        self._content = content
        self._labels = content.labels
        self._receipts = receipts
        self._began = began
        self._client = Client(access)
        self._pacer = Pacer(plan or ("hobby" if access.is_cloud else "unlimited"))
        self._ledger = Ledger(receipts)
        self._backlog = TrialQueue(content.read)
        self._traces = TraceSender(self._client, self._pacer, self._ledger, receipts)
        self._dataset = Dataset(self._client, self._pacer, self._ledger, receipts, self._labels)
        self._project: str | None = None
        self._dataset_id: str | None = None
        self._has_dataset = False
        self._unanswered: list[tuple[float, list[str]]] = []
        self._sides: set[Side] = set()  # the sides that have an experiment
        self._run: Run | None = None
        self._greeted, self._linked, self._done = threading.Event(), threading.Event(), threading.Event()
        self._ledger.want(Kind.ITEM, [self._labels.item_id(case_id) for case_id in content.cases])
        self._recall()

    def start(self, patience: float = 0.0) -> None:
        """Starts sending. Waits up to `wait_seconds` for the experiments' ids, which the agent's own spans need."""
        in_background(self._deliver)
        until = time.monotonic() + patience
        while time.monotonic() < until and not (self._greeted.wait(0.02) or self._pacer.trouble):
            pass

    def add(self, trial: Trial) -> None:
        self._ledger.want(Kind.TRACE, [trial.trace_id])
        self._ledger.want(Kind.SCORE, [score.receipt for score in trial_scores(trial)])
        if in_experiment(trial):
            self._sides.add(trial.side)
            self._ledger.want(Kind.LINK, [trial.trace_id])
        self._backlog.length += 1

    def finish(self, run: Run, seconds: float = math.inf, out_of_time: Callable[[], bool] = bool) -> Report:
        """Sends the run's own scores and waits for the rest. A shard leaves its changes and totals to the merge."""
        if not run.shard:
            self._run = run
            self._ledger.want(Kind.SCORE, [score.receipt for score in change_scores(run, self._began)])
            self._ledger.want(Kind.SCORE, [score.receipt for score in self._totals()])
        self._pacer.close(seconds)
        self._backlog.complete.set()
        while not (self._done.wait(0.02) or out_of_time() or time.monotonic() > self._pacer.deadline):
            pass
        self._pacer.close(0)
        return self._report()

    def _deliver(self) -> None:
        try:
            with self._ledger.blaming(*Kind):
                self._greet()
                self._recall()
                ids = self._labels.ids = self._labels.ids or ServerIds(self._project, self._dataset_id)
                self._greeted.set()
                self._receipts.note(to=self._client.access.fingerprint, project=self._place())
                self._receipts.note(ids=asdict(ids))
                lanes = (self._send_traces, self._send_scores, self._send_dataset)
                for thread in [in_background(lane) for lane in lanes]:
                    thread.join()
        finally:
            self._greeted.set()
            self._done.set()

    def _greet(self) -> None:
        """Asks for the server's version, the project and the dataset in parallel. Traces can be sent without them."""
        client, refusals = self._client, list[Refusal]()

        def ask(question: Callable[[], None]) -> None:
            try:
                question()
            except Refusal as refusal:
                refusals.append(refusal)

        def version() -> None:
            self._pacer.call("tracing", client.learn_version)

        def project() -> None:
            self._project = self._pacer.call("other", client.project_id)

        def dataset() -> None:
            with self._ledger.blaming(Kind.ITEM, Kind.LINK):
                if not self._labels.ids or self._ledger.count(Kind.ITEM)[1]:
                    self._dataset_id = self._pacer.call("datasets", partial(client.dataset_id, self._labels.dataset))
                self._has_dataset = True

        for thread in [in_background(partial(ask, question)) for question in (version, project, dataset)]:
            while thread.is_alive() and not (client.has_answered and self._pacer.hurried_for(_GREETING_IN_A_HURRY)):
                thread.join(0.05)
        if refusals and not client.has_answered:
            raise refusals[0]

    def _recall(self) -> None:
        """Reads what earlier deliveries of this run have already sent."""
        earlier = self._receipts.earlier(self._client.access.fingerprint, self._place())
        for kind, keys in earlier.accepted.items():
            self._ledger.credit(kind, keys)
        self._dataset.runs |= earlier.runs
        self._unanswered = list(earlier.unanswered.values())
        self._labels.ids = self._labels.ids or earlier.ids

    def _place(self) -> str | None:
        project = self._project or (self._labels.ids.project if self._labels.ids else None)
        return project and f"{self._client.access.url}/project/{quote(project, safe='')}"

    def _send_traces(self) -> None:
        def parcels() -> Iterator[BatchEntry[bytes] | None]:
            for trial in self._backlog.follow():
                if trial is None:
                    yield None
                elif self._ledger.lacks(Kind.TRACE, trial.trace_id):
                    encoded = self._content.trace(trial)
                    yield BatchEntry(trial.trace_id, encoded, len(encoded))

        with self._ledger.blaming(Kind.TRACE):
            for sent, ids in self._unanswered:
                self._traces.settle(sent, ids)
            self._send(Kind.TRACE, batches(parcels(), _TRACE_BYTES, _TRACE_LINGER), self._traces.send)

    def _send_scores(self) -> None:
        def parcels(scores: Iterable[Score]) -> Iterator[BatchEntry[Json]]:
            for score in scores:
                if self._ledger.lacks(Kind.SCORE, score.receipt):
                    body = score.body(self._labels)
                    if self._client.is_v3 and score.side:
                        body["datasetRunId"] = self._dataset.experiment_id(score.side)
                    if body.get("datasetRunId", True):
                        yield BatchEntry(score.receipt, body, len(json.dumps(body)) + 100)

        def everything() -> Iterator[BatchEntry[Json] | None]:
            for trial in self._backlog.follow():
                yield from parcels(self._content.scores(trial)) if trial else [None]
            if self._run:
                yield from parcels(change_scores(self._run, self._began))
                while self._client.is_v3 and self._sides - self._dataset.runs.keys() and not self._linked.wait(0.05):
                    yield None
                yield from parcels(self._totals())

        def send(batch: list[BatchEntry[Json]]) -> None:
            request = partial(self._client.send_scores, [parcel.content for parcel in batch])
            places, accepted, cause = self._pacer.call("other", request)
            self._ledger.accept(Kind.SCORE, [batch[place].key for place in places], accepted - len(places))
            if cause:
                raise Refusal(Trouble.REJECTED, cause)

        self._send(Kind.SCORE, batches(everything(), _SCORE_BYTES, _SCORE_LINGER), send)

    def _send_dataset(self) -> None:
        with self._ledger.blaming(Kind.ITEM, Kind.LINK):
            if self._has_dataset:
                self._dataset.send_items(self._content.cases)
                if self._client.is_v3:
                    self._dataset.send_links(self._backlog.follow())
        self._linked.set()

    def _send(
        self, kind: Kind, jobs: Iterator[list[BatchEntry[T]]], send: Callable[[list[BatchEntry[T]]], None]
    ) -> None:
        def in_parts(batch: list[BatchEntry[T]]) -> None:
            """Halves a batch that is too large. A proxy in front of the server may have a lower limit."""
            try:
                send(batch)
            except Refusal as refusal:
                if refusal.trouble is not Trouble.TOO_LARGE:
                    raise
                if len(batch) == 1:
                    self._ledger.causes.setdefault(kind, str(refusal))
                else:
                    in_parts(batch[: len(batch) // 2])
                    in_parts(batch[len(batch) // 2 :])

        self._ledger.work_off(kind, jobs, in_parts, _WORKERS)

    def _totals(self) -> Iterable[Score]:
        return run_scores(self._run, self._sides, self._labels, self._began) if self._run else ()

    def _report(self) -> Report:
        counts = {kind: self._ledger.count(kind) for kind in Kind if kind is not Kind.LINK or self._client.is_v3}
        tracing = Tracing("", None, *counts[Kind.TRACE], *counts[Kind.SCORE])
        if tracing.traces_accepted:
            place = self._place()
            tracing.trace_url = f"{place}/traces/" if place else f"{self._client.access.url}/trace/"
            tracing.comparison_url = place and self._comparison(place)
        causes = self._ledger.causes
        silent = "" if self._client.has_answered else f"{self._client.access.url} did not answer"
        otherwise = self._pacer.trouble or silent or causes.get(Kind.LINK) or "the time for it ran out"
        missing = {kind: (lost, causes.get(kind, otherwise)) for kind, (_, lost) in counts.items() if lost}
        return Report(tracing, missing, dict(self._ledger.sent))

    def _comparison(self, place: str) -> str | None:
        sides = [side for side in (Side.BASELINE, Side.DRAFT) if side in self._sides]
        ids = [found for side in sides if (found := self._dataset.experiment_id(side))]
        if not ids:
            return None
        if self._client.is_v3:
            dataset = quote(self._labels.dataset_id, safe="")
            return f"{place}/datasets/{dataset}/compare?{urlencode({'runs': ids}, doseq=True)}"
        return f"{place}/experiments/results?{urlencode(dict(zip(('baseline', 'c'), ids, strict=False)))}"
