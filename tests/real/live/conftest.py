import os

import pytest

from tests.real.live.ollama import serving


@pytest.fixture(scope="module")
def base_url(request):
    """A server with the module's MODEL. GATE_LIVE_URL names one that `python -m tests.real.live.ollama` has started."""
    if url := os.environ.get("GATE_LIVE_URL"):
        yield url
        return
    with serving(request.module.MODEL) as url:
        yield url
