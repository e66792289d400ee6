import pytest

from tests.support.browser import chromium


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running in this thread, so from now on a command needs its own process."""
    with chromium() as started:
        yield started
