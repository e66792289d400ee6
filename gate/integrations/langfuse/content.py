"""The masked traces, scores and dataset items of one run, for a server or for an export file."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from gate.core.case import Case
from gate.core.codec import map_texts
from gate.core.run import Run
from gate.core.trial import Purpose, Side, Trial
from gate.integrations.langfuse import otlp
from gate.integrations.langfuse.items import item_of, placeholder_case
from gate.integrations.langfuse.labels import Labels, in_experiment
from gate.integrations.langfuse.scores import Score, change_scores, run_scores, trial_scores
from gate.integrations.langfuse.spans import trace_of


@dataclass(slots=True)
class RunContent:
    labels: Labels
    read: Callable[[], Iterator[Trial]]  # the journal, from its start
    cases: Mapping[str, Case]
    old_cases: Mapping[str, Case]

    def trace(self, trial: Trial) -> bytes:
        cases = self.old_cases if trial.purpose is Purpose.OLD_VERSION else self.cases
        case = cases.get(trial.case_id) or placeholder_case(trial.case_id, None, trial)
        return otlp.encode(trace_of(map_texts(trial, self.labels.mask), case, self.labels), self.labels)

    def scores(self, trial: Trial) -> list[Score]:
        """Masks the criteria before they are shortened into names, since a pattern would miss a match that was cut."""
        trial.judgement = map_texts(trial.judgement, self.labels.mask)
        return trial_scores(trial)

    def lines(self, run: Run, began: float) -> Iterator[str]:
        """Yields the export file: one request a line, in an order that a current server accepts."""
        labels = self.labels
        yield _line("v2/datasets", {"name": labels.dataset})
        for case in self.cases.values():
            item = item_of(case, labels)
            about = {"input": item.input, "expectedOutput": item.expected_output, "metadata": item.metadata}
            yield _line("dataset-items", {"datasetName": labels.dataset, "id": item.id, **about})
        sides: set[Side] = set()
        for trial in self.read():
            sides.update([trial.side] if in_experiment(trial) else ())
            yield _line("otel/v1/traces", otlp.as_json(self.trace(trial)))
            yield _line("scores", [score.body(labels) for score in self.scores(trial)])
        if not run.shard:
            for score in (*change_scores(run, began), *run_scores(run, sides, labels, began)):
                yield _line("scores", [score.body(labels)])


def _line(path: str, body: Any) -> str:
    return json.dumps({"path": f"/api/public/{path}", "body": body}, ensure_ascii=False) + "\n"
