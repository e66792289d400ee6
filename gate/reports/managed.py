"""Names the versions of the prompts and datasets that a run took from Langfuse."""

from collections.abc import Iterator

from gate.core.run import Run
from gate.core.trial import Side


def versions(run: Run) -> Iterator[tuple[str, str]]:
    """Each as a title and a text."""
    for side, prompt in run.prompts.items():
        yield "Draft prompt" if side is Side.DRAFT else "Baseline prompt", str(prompt)
    if run.datasets:
        yield "Dataset", ", ".join(f"{dataset.name} as of {dataset.at}" for dataset in run.datasets)
