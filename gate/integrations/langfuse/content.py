"""The masked traces, scores and dataset items of one run, for a server or for an export file."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from gate.core.case import Case, Turn
from gate.core.codec import digest, map_texts
from gate.core.managed import DatasetItem
from gate.core.run import CaseResult, Run
from gate.core.text import as_text, clip
from gate.core.trial import Purpose, Side, Trial
from gate.integrations.langfuse import otlp
from gate.integrations.langfuse.labels import Labels, in_experiment
from gate.integrations.langfuse.scores import Score, change_scores, run_scores, trial_scores
from gate.integrations.langfuse.spans import trace_of
from gate.store.journal import Journal

_LONGEST_PART = 300_000  # characters, so that an item stays under Langfuse's 4.5 MB in any script


@dataclass(slots=True)
class RunContent:
    labels: Labels
    folder: Path
    cases: dict[str, Case]
    old_cases: Mapping[str, Case]
    items: Mapping[str, DatasetItem] = field(default_factory=dict)  # of the cases that came from Langfuse, by case id

    @property
    def own_cases(self) -> dict[str, Case]:
        """The cases to upload as dataset items. The others came from Langfuse, and are left as they are."""
        return {key: case for key, case in self.cases.items() if not self.labels.run.dataset_of(key)}

    def read(self) -> Iterator[Trial]:
        """The journal's trials, from its start."""
        with Journal(self.folder) as journal:
            yield from (trial for _, trial in journal)

    def trace(self, trial: Trial) -> bytes:
        is_weakened = trial.purpose is Purpose.OLD_VERSION and trial.side is Side.DRAFT  # and perhaps deleted
        cases = self.old_cases if is_weakened else self.cases
        case = cases.get(trial.case_id) or placeholder_case(trial)
        item = self._experiment_item(case) if in_experiment(trial) else {}
        return otlp.encode(trace_of(map_texts(trial, self.labels.mask), case, self.labels, item), self.labels)

    def _experiment_item(self, case: Case) -> dict[str, Any]:
        """The expected output and the metadata that the comparison shows."""
        about = {"name": self.labels.short(case.name), "file": self.labels.short(case.file)}
        if item := self.items.get(case.id):
            own = map_texts(item.metadata, self.labels.short) if isinstance(item.metadata, dict) else {}
            return {"expected_output": _masked(item.expected_output, self.labels), "metadata": about | own}
        # The comparison has no column for an item's name, so the expected output begins with it.
        return {"expected_output": expected_output(case, self.labels, named=True), "metadata": about}

    def scores(self, trial: Trial) -> list[Score]:
        """Masks the criteria before they are shortened into names, since a pattern would miss a match that was cut."""
        trial.judgement = map_texts(trial.judgement, self.labels.mask)
        return trial_scores(trial)

    def lines(self, run: Run, began: float) -> Iterator[str]:
        """Yields the export file: one request a line, in an order that a current server accepts."""
        labels, own_cases = self.labels, self.own_cases
        if own_cases or not run.datasets:
            yield _line("v2/datasets", {"name": labels.dataset})
        for case in own_cases.values():
            yield _line("dataset-items", item_of(case, labels))
        sides: set[Side] = set()
        for trial in self.read():
            if in_experiment(trial) and labels.is_in_linked_dataset(trial.case_id):
                sides.add(trial.side)
            yield _line("otel/v1/traces", otlp.as_json(self.trace(trial)))
            yield _line("scores", [score.body(labels) for score in self.scores(trial)])
        if not run.shard:
            for score in (*change_scores(run, began), *run_scores(run, sides, labels, began)):
                yield _line("scores", [score.body(labels)])


def _line(path: str, body: Any) -> str:
    return json.dumps({"path": f"/api/public/{path}", "body": body}, ensure_ascii=False) + "\n"


def item_of(case: Case, labels: Labels) -> dict[str, Any]:
    """The case as a dataset item. The `fingerprint` in its metadata tells whether the server's copy is up to date."""
    asked = {"turns": [turn.user for turn in case.turns], "script": case.script, "variables": case.variables}
    given = _masked({key: value for key, value in asked.items() if value}, labels)
    expected = expected_output(case, labels)
    about = {"case": case.id, "name": case.name, "file": case.file, "suite": case.suite, "tags": list(case.tags[:50])}
    metadata = map_texts(about, labels.short)
    metadata = metadata | {"fingerprint": digest([given, expected, metadata])}
    ids = {"datasetName": labels.dataset, "id": labels.item_id(case.id)}
    return {**ids, "input": given, "expectedOutput": expected, "metadata": metadata}


def expected_output(case: Case, labels: Labels, *, named: bool = False) -> Any:
    checks = [
        {check.kind: check.value} | ({} if turn is None else {"turn": turn + 1}) for turn, check in case.all_checks()
    ]
    expected = {"case": named and case.name, "checks": checks, **(asdict(case.rubric) if case.rubric else {})}
    return _masked({key: value for key, value in expected.items() if value}, labels)


def placeholder_case(trial: Trial, result: CaseResult | None = None) -> Case:
    """Rebuilds a case from a stored run, for when its file is not available."""
    file, _, name = trial.case_id.partition("::")
    result = result or CaseResult(id=trial.case_id, name=name, file=file)
    return Case(
        id=trial.case_id,
        name=result.name,
        file=result.file,
        line=result.line,
        format="",
        suite=result.suite,
        tags=tuple(result.tags),
        turns=tuple(Turn(exchange.user) for exchange in trial.transcript.exchanges),
    )


def is_placeholder(case: Case) -> bool:
    return not case.format


def _masked(value: Any, labels: Labels) -> Any:
    """The value with masks applied. It becomes text if it had to be cut, or if a mask replaced a number."""
    text = clip(labels.mask(as_text(map_texts(value, labels.mask))), _LONGEST_PART)
    try:
        return json.loads(text, parse_constant=str)
    except ValueError:
        return text
