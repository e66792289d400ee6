"""What comparing the draft with main has shown about the selection as a whole."""

from dataclasses import dataclass, field

from gate.core.run import Assurance, Finding
from gate.verdict.unmeasured import MainPassesNothing


@dataclass(slots=True)
class Findings:
    blocks: list[Finding] = field(default_factory=list)
    unknowns: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    looks_worse: bool = False  # something does that is neither proven nor settled
    main_passes_nothing: MainPassesNothing | None = None
    assurance: Assurance | None = None
