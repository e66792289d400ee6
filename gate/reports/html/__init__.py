from gate.core.run import Run
from gate.core.trial import ReadTrial


def render(run: Run, read: ReadTrial, folder: object) -> str:
    return ""
