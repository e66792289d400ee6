"""plan.json: all that the verdict needs besides the trials, so that a run can be resumed and shards merged."""

from dataclasses import dataclass, field
from pathlib import Path

from gate.core.codec import NOT_MASKED
from gate.core.request import RunRequest
from gate.core.run import SCHEMA, Run
from gate.store.runs import load_stored
from gate.verdict.evidence import Rules, SelectedCase


@dataclass(slots=True, kw_only=True)
class Plan:
    schema: int = SCHEMA
    request: RunRequest = field(metadata=NOT_MASKED)  # `config` is relative to the repository's root
    run: Run  # as it stands before any trial
    subjects: list[SelectedCase] = field(metadata=NOT_MASKED)
    rules: Rules
    old_versions: list[str] = field(metadata=NOT_MASKED)  # weakened cases whose old version is to be played
    weakened_blocks: bool
    baseline_missing: bool = False  # the config names a record that does not exist
    has_every_case: bool = False  # every enabled case is selected, in this shard or another
    prompt_is_tested: bool = True  # False if two managed prompts differ in a way that the trials cannot show
    replays_pending: bool = False  # `subjects` do not yet say which cases are the same as main
    ignored_parts: list[str] = field(default_factory=list)  # the patterns of both sides' `proxy.ignore`
    not_copied: list[str] = field(default_factory=list)  # untracked paths that the copy of the base commit lacks
    named_in_code: list[str] = field(default_factory=list)  # those of them that the base commit's code names
    # Fingerprints of what the run tests. The second are blind to limits, and the first release did not store them.
    inputs: dict[str, str] = field(default_factory=dict, metadata=NOT_MASKED)
    inputs_without_limits: dict[str, str] = field(default_factory=dict, metadata=NOT_MASKED)
    changed: list[str] = field(default_factory=list, metadata=NOT_MASKED)  # the paths that selected the cases
    data: dict[str, str] = field(default_factory=dict, metadata=NOT_MASKED)  # untracked files that the agent may read
    # Those of `data` that changed while the run played. Until it has ended, those that are named like a log.
    written: list[str] = field(default_factory=list, metadata=NOT_MASKED)
    reuse_key: str = field(default="", metadata=NOT_MASKED)  # a later run with the same may go by this one's trials

    def differs_from(self, other: "Plan") -> list[str]:
        """What the two runs do not share. Limits may differ, where both plans can tell them from the rest."""
        ours, theirs = self.inputs_without_limits, other.inputs_without_limits
        if not (ours and theirs):
            ours, theirs = self.inputs, other.inputs
        return [name for name in ours if ours[name] != theirs.get(name)]


def load_plan(folder: Path) -> Plan:
    return load_stored(Plan, folder / "plan.json")
