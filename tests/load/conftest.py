import json

import pytest


@pytest.fixture
def load(project):
    """Runs `gate load`, and gives its result with load.json as `.load`."""

    def run(*arguments, command="load", **options):
        result = project.run(*arguments, command=command, **options)
        path = result.folder / "load.json"
        result.load = json.loads(path.read_text()) if path.exists() else None
        return result

    return run
