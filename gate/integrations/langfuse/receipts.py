"""langfuse.jsonl: what Langfuse accepted of a run. Sending a span twice would count its cost twice."""

import contextlib
import json
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from gate.config.loader import Config
from gate.core.errors import refuse
from gate.core.files import writing

NAME = "langfuse.jsonl"


class RecordKind(StrEnum):
    TRACE = "trace"
    SCORE = "score"
    ITEM = "dataset item"
    LINK = "dataset run item"  # on v3, puts a trace into a run of the dataset


@dataclass(frozen=True, slots=True)
class DeliverySettings:
    """What a later delivery needs to know about the run, even without its gate.yaml. Stored under `terms`."""

    began: float  # the run's own scores stay on this day, so that later ones replace them
    required: bool = False
    masks: bool = False


@dataclass(frozen=True, slots=True)
class ServerIds:
    """The ids from which the experiments' ids are derived. Each is None if the server did not give it."""

    project: str | None = None
    dataset: str | None = None

    @property
    def complete(self) -> bool:
        return bool(self.project and self.dataset)


@dataclass(slots=True)
class AlreadySent:
    """What earlier deliveries of the run have sent to one Langfuse project."""

    accepted: defaultdict[RecordKind, set[str]] = field(default_factory=lambda: defaultdict(set))
    unanswered: dict[str, tuple[float, list[str]]] = field(default_factory=dict)  # batches, by first trace id
    runs: dict[str, str] = field(default_factory=dict)  # v3's id of each side's dataset run
    ids: ServerIds | None = None  # a later delivery must keep these, to add to the same experiments


class Receipts:
    """Each line is a JSON object. A line with the key `to` names the project that the following lines are about."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / NAME
        self._lock = threading.Lock()
        self._ends_in_newline = False

    def settings(self) -> DeliverySettings | None:
        """The latest settings, but with the `began` of the first."""
        with self._readable():
            found = [DeliverySettings(**line["terms"]) for line in self._lines() if "terms" in line]
        return DeliverySettings(found[0].began, found[-1].required, found[-1].masks) if found else None

    def already_sent(self, fingerprint: str, project: str | None) -> AlreadySent:
        """Reads the receipts that were written with the same keys, or for the same project with other keys."""
        sent = AlreadySent()
        ours = False
        with self._readable():
            for line in self._lines():
                if "to" in line:
                    ours = line["to"] == fingerprint or (project is not None and line["project"] == project)
                elif ours and "sending" in line:
                    sent.unanswered[line["sending"][0]] = (float(line["at"]), line["sending"])
                elif ours and "refused" in line:
                    sent.unanswered.pop(line["refused"], None)
                elif ours and "accepted" in line:
                    sent.accepted[RecordKind(line["kind"])].update(line["accepted"])
                    sent.unanswered.pop(line["accepted"][0], None)
                elif ours and "runs" in line:
                    sent.runs |= line["runs"]
                elif ours and "ids" in line and not (sent.ids and sent.ids.complete):
                    sent.ids = ServerIds(**line["ids"])
        in_use = sent.unanswered or sent.accepted[RecordKind.TRACE] or sent.accepted[RecordKind.SCORE]
        if sent.ids and not (sent.ids.complete or in_use):
            sent.ids = None
        return sent

    def accepted(self, kind: RecordKind, keys: Collection[str]) -> None:
        if keys:
            self.note(kind=kind, accepted=list(keys))

    def adopt(self, other: "Receipts") -> None:
        for line in other._lines():
            self.note(**line)

    def note(self, **line: Any) -> None:
        with self._lock, writing(self._path), self._path.open("a+b") as file:
            if not self._ends_in_newline and file.tell():
                file.seek(-1, 2)
                file.write(b"" if file.read(1) == b"\n" else b"\n")  # after a line that a kill cut off
            self._ends_in_newline = True
            file.write(json.dumps(line).encode() + b"\n")

    def _lines(self) -> Iterator[dict[str, Any]]:
        with self._readable(), contextlib.suppress(FileNotFoundError), self._path.open("rb") as file:
            for text in file:
                with contextlib.suppress(ValueError):  # a line that a kill cut off
                    yield dict(json.loads(text))

    @contextlib.contextmanager
    def _readable(self) -> Iterator[None]:
        try:
            yield
        except (OSError, LookupError, TypeError, ValueError, RecursionError) as error:
            raise refuse("is damaged", "delete it; the whole run is then sent again", str(self._path)) from error


def require_masks(stored: DeliverySettings | None, config: Config | None) -> None:
    """The stored trials still hold what `langfuse.mask` hides, so they cannot be sent without it."""
    if stored and stored.masks and not (config and config.settings.langfuse.mask):
        raise refuse("this run had a `langfuse.mask`, and no gate.yaml here has one", "name the run's with --config")
