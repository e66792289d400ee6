import pytest

from tests.support.langfuse import Langfuse


@pytest.fixture
def langfuse(serve, project):
    """Starts a Langfuse and points the project at it. The test fails if anything broke the contract."""
    started = []

    def start(*arguments, **options):
        started.append(Langfuse(serve, *arguments, **options))
        project.env |= started[-1].env
        return started[-1]

    yield start
    assert [fault for hub in started for fault in hub.faults] == []


@pytest.fixture
def shop(serve, project):
    """Writes a project with a draft and a baseline that echo. The draft fails a message with "bad" in it."""

    def respond(asked):
        message = asked.json["message"]
        return {"reply": "no" if "bad" in message and asked.path == "/draft" else f"ok {message}"}

    def write(messages=("one", "two"), **config):
        url = serve(respond).url
        agents = {"agent": {"type": "http", "url": f"{url}/draft"}, "baseline": {"agent": {"url": f"{url}/main"}}}
        cases = [{"name": text, "turns": [{"user": text, "expect": {"contains": "ok"}}]} for text in messages]
        if not any("bad" in text for text in messages):  # the tests count on one pair of trials for each case
            config["limits"] = {"max_trials": 2 * len(messages), **config.get("limits", {})}
        return project.write({"gate.yaml": {"name": "shop", **agents, **config}, "cases/all.yaml": {"cases": cases}})

    return write
