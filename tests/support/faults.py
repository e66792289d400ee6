"""A whole pull request in which agents, judge, simulator, GitHub and Langfuse all misbehave, by seed."""

import random
import threading
import time

from tests.support.bots import case, served, suite
from tests.support.github import TOKEN, GitHub, Job
from tests.support.langfuse import Langfuse
from tests.support.model import judgement, model
from tests.support.project import Project
from tests.support.server import HANG_UP, Response, Server

WRONG = "go away"
CASES = suite(
    "one",
    "two",
    "three",
    {"name": "turns", "turns": ["hello", {"user": "turns", "expect": {"contains": "ok"}}]},
    {"name": "judged", "turns": ["judged"], "criteria": ["Is helpful"]},
    {"name": "simulated", "script": "1. Ask about the weather", "expect": {"contains": "ok"}},
    case("four"),
)
NAMES = [entry["name"] for entry in CASES["cases"]]


def _drip(seconds):
    for _ in range(seconds * 5):
        yield b" "
        time.sleep(0.2)


FAULTS = {
    "reset": lambda _: HANG_UP,
    "hang": lambda seconds: time.sleep(seconds) or HANG_UP,
    "drip": lambda seconds: Response(_drip(seconds)),
    "half JSON": lambda _: Response('{"reply": "o'),
    "HTML page": lambda _: Response("<html><h1>Bad gateway</h1>", 502, {"content-type": "text/html"}),
    "HTML page as 200": lambda _: Response("<html>ok, please log in</html>", 200, {"content-type": "text/html"}),
    "429": lambda _: Response({"message": "slow down"}, 429, {"retry-after": "1"}),
    "500": lambda _: Response({"message": "boom"}, 500),
    "huge": lambda _: Response({"reply": "ok " * 1_000_000}),
}


class Weather:
    """Starts servers that answer a share of their requests with a fault."""

    def __init__(self, seed, hang_seconds):
        self._rng = random.Random(seed)
        self._lock = threading.Lock()
        self._hang_seconds = hang_seconds
        self.rate = self._rng.choice([0.05, 0.15, 0.3])
        self.servers = []
        self.injected = 0

    def serve(self, respond):
        number = len(self.servers)

        def faulty(asked):
            with self._lock:
                fault = self._fault(number, asked)
                self.injected += bool(fault)
            return FAULTS[fault](self._hang_seconds) if fault else respond(asked)

        self.servers.append(Server(faulty))
        return self.servers[-1]

    def _fault(self, server, asked):
        """The name of the fault that this request meets, if any."""
        return self._rng.random() < self.rate and self._rng.choice(list(FAULTS))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self.servers:
            server.stop()


class PassingShowers(Weather):
    """An agent fails the first time that it hears each message, and any other server fails its first request.

    No case of CASES then meets more than two faults on one side, so a trial's two fresh starts always cure them.
    """

    def __init__(self, seed, hang_seconds):
        super().__init__(seed, hang_seconds)
        self._seed = seed
        self._seen = set()

    def _fault(self, server, asked):
        message = asked.json.get("message") if asked.path == "/" else None  # only agents are asked at the root
        if (server, message) in self._seen:
            return None
        self._seen.add((server, message))
        return random.Random(f"{self._seed} {server} {message}").choice(list(FAULTS))


def pull_request(folder, weather, broken=None, timeout=2):
    """Gives the workspace and the job's environment. The draft always gets the case named `broken` wrong."""

    def agent(wrong):
        return weather.serve(lambda asked: {"reply": WRONG if wrong and wrong in asked.json["message"] else "ok"}).url

    settings = model_settings(weather) | {"limits": {"timeout": timeout}}
    origin = Project(folder / "origin")
    origin.commit({**served(agent(broken), agent(None), **settings), "cases/all.yaml": CASES})
    job = Job(origin, GitHub(weather.serve))
    job.pull_request({"prompt.txt": "changed"})
    return job.workspace, job_environment(job, weather)


def model_settings(weather):
    """A scripted judge and a scripted simulated user."""
    judge = weather.serve(model(lambda call: judgement(call, 0.0 if WRONG in call.last else 1.0)))
    simulator = weather.serve(model(lambda _: "Is the weather simulated?"))
    return {
        "judge": {"model": "judge", "base_url": judge.url},
        "simulator": {"model": "user", "base_url": simulator.url},
    }


def job_environment(job, weather):
    return job.environment() | {"GITHUB_TOKEN": TOKEN} | Langfuse(weather.serve).env
