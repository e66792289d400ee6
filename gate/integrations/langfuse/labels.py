"""The names and ids under which Langfuse knows a run, its cases and its trials."""

import hashlib
import json
from dataclasses import dataclass
from urllib.parse import quote

from gate.core.case import Case
from gate.core.codec import digest
from gate.core.run import Run
from gate.core.secrets import Mask
from gate.core.text import clip
from gate.core.trial import Purpose, Side, Trial
from gate.integrations.langfuse.receipts import ServerIds

ENVIRONMENT = "sdk-experiment"  # the SDK forces it on an agent's spans in an experiment, and a trace should have one
LONGEST = 200  # characters of a name, a tag or a value to filter on


def in_experiment(trial: Trial) -> bool:
    """Whether this trial represents its case in the experiment, which holds one trace for each item.

    That is the case's first trial on its side, which may be a replay, or a confirmation where history stood in for
    main at first. A trial that measured nothing is left out, because it may be played again.
    """
    measured = trial.error is None or trial.error.is_agent_failure
    return trial.purpose is not Purpose.OLD_VERSION and trial.index == 0 and measured and not trial.retried


def conversation_span(trace_id: str) -> str:
    """The id of the span that holds the turns. It is the experiment item's root."""
    return digest([trace_id, "conversation"])


def scoring_span(trace_id: str) -> str:
    """The id of the span that holds the scores of single checks, criteria and costs."""
    return digest([trace_id, "scoring"])


@dataclass(slots=True)
class Labels:
    run: Run
    key: str  # identifies the run; the same on every shard and after a resume
    mask: Mask
    release: str | None = None
    ids: ServerIds | None = None  # once the server has been asked; they never change after that

    def short(self, text: str) -> str:
        return clip(self.mask(text), LONGEST)

    @property
    def dataset(self) -> str:
        return self.short(self.run.name)

    def item_id(self, case_id: str) -> str:
        """A dataset's item has its own id. Ours include the dataset's name, as ids must be unique in a project."""
        if source := self.run.dataset_of(case_id):
            return case_id.removeprefix(f"{source.file}::")
        return digest([self.run.name, case_id])

    def commit(self, side: Side) -> str | None:
        return self.run.context.head_sha if side is Side.DRAFT else self.run.context.base_sha

    def is_in_linked_dataset(self, case_id: str) -> bool:
        """Each dataset has its own experiments. Those of one are linked from the reports, and get the run's scores."""
        return self.run.dataset_of(case_id) == next(iter(self.run.datasets), None)

    def dataset_id(self, case_id: str | None = None) -> str:
        """The id of the case's dataset, or of the linked one."""
        return self._known_dataset_id(case_id) or digest(self.run.name)

    def experiment_id(self, side: Side, case_id: str | None = None) -> str:
        """The id that the SDK and the server derive from the run's name, or our own if the server's ids are unknown."""
        project, dataset = self.ids and self.ids.project, self._known_dataset_id(case_id)
        if not (project and dataset):
            is_linked = case_id is None or self.is_in_linked_dataset(case_id)
            return self.local_id(side) if is_linked else digest([self.local_id(side), dataset])
        parts = ["langfuse-experiment-v1", project, dataset, self.experiment_name(side)]
        return hashlib.sha256(json.dumps(parts, separators=(",", ":"), ensure_ascii=False).encode()).hexdigest()[:16]

    def local_id(self, side: Side) -> str:
        return digest([self.run.name, self.key, side])

    def _known_dataset_id(self, case_id: str | None) -> str | None:
        source = next(iter(self.run.datasets), None) if case_id is None else self.run.dataset_of(case_id)
        return source.id if source else self.ids.dataset if self.ids else None

    def experiment_name(self, side: Side) -> str:
        context = self.run.context
        where = f"#{context.pull_request}" if context.pull_request else clip(self.mask(context.branch or ""), 80)
        version = f"v{prompt.version}" if (prompt := self.run.prompts.get(side)) else ""
        return " ".join(filter(None, [side, version, where, (self.commit(side) or "")[:7], self.key]))

    def session(self, trial: Trial) -> str:
        """The session id. Each case of a run has one, so that all its trials can be read side by side."""
        return f"{self.key}-{digest([self.run.name, trial.case_id])}"

    def of_side(self, side: Side) -> dict[str, str]:
        context = self.run.context
        return self._as_metadata(
            repo=context.repo,
            pull_request=context.pull_request,
            branch=context.branch,
            commit=context.head_sha,
            base_commit=context.base_sha,
            target=self.run.target,
            prompt=self.run.prompts.get(side),
            run=self.key,
            side=side,
        )

    def of_trial(self, trial: Trial, case: Case) -> dict[str, str]:
        """The metadata by which a trace can be filtered."""
        return self.of_side(trial.side) | self._as_metadata(
            suite=case.suite,
            case=trial.case_id,
            trial=trial.index + 1,
            attempt=trial.attempt,
            purpose=trial.purpose,
            outcome=trial.outcome,
        )

    def tags(self, trial: Trial, case: Case) -> list[str]:
        tags = ["gate", str(trial.side), str(trial.outcome), *(["replay"] if trial.purpose is Purpose.REPLAY else [])]
        return list(dict.fromkeys([*tags, *map(self.short, case.tags[:50])]))

    def experiment(self, trial: Trial) -> dict[str, str]:
        """The experiment's attributes, without their `langfuse.experiment.` prefix."""
        return {
            "id": self.experiment_id(trial.side, trial.case_id),
            "name": self.experiment_name(trial.side),
            "dataset.id": self.dataset_id(trial.case_id),
            "item.id": self.item_id(trial.case_id),
            "item.root_observation_id": conversation_span(trial.trace_id),
        }

    def baggage(self, case: Case, trial: Trial) -> str:
        """W3C baggage that the Langfuse SDK turns into the attributes that our own spans have."""
        entries = {
            "trace_id": trial.trace_id,  # without it, the agent's first span claims to be the root
            "session_id": self.session(trial),
            "trace_name": self.short(case.name),
            "environment": ENVIRONMENT,
        }
        if in_experiment(trial) and self.ids:  # a guess would put the agent's spans into an experiment of their own
            entries |= {f"experiment_{key.replace('.', '_')}": value for key, value in self.experiment(trial).items()}
        return ",".join(f"langfuse_{key}={quote(value, safe='')}" for key, value in entries.items())

    def _as_metadata(self, **values: object) -> dict[str, str]:
        return {key: self.short(str(value)) for key, value in values.items() if value}
