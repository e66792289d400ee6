"""Pull requests in awkward repositories, drawn by seed, for `make faults`.

The agent lives in the repository and passes on what a faulty server answers. It gets one case wrong once a word that it
reads is no longer "ok", and the pull request changes that word: in a file, in a submodule or in a library.
"""

import json
import random
from dataclasses import dataclass
from pathlib import Path

from tests.support.faults import CASES, WRONG, job_environment, model_settings
from tests.support.github import GitHub, Job
from tests.support.packages import make_venv, offline_installers, shell
from tests.support.project import Project

BRAIN = """
import json, os, pathlib, urllib.request

def answer(message):
    if not all(map(os.path.exists, {needs!r})):
        return "Sorry, something is missing."
    asked = urllib.request.Request({backend!r}, json.dumps({{"message": message}}).encode())
    reply = json.load(urllib.request.urlopen(asked))["reply"]
    return {wrong!r} if {word} != "ok" and {broken!r} in message else reply
"""

AGENTS = {
    "generator": (
        {"type": "python", "function": "bot:reply"},
        """
        import brain

        def reply(request):
            print('{"reply": "ok"}')
            yield "<think>ok</think>"
            yield from brain.answer(request["message"]).partition("k")
        """,
    ),
    "noisy command": (
        {"type": "command", "command": "python bot.py"},
        """
        import json, sys, brain

        print(json.dumps({"level": "info", "msg": "ok, starting"}), flush=True)
        for line in sys.stdin:
            print("ok, thinking", flush=True)
            print("ok, still thinking", file=sys.stderr)
            print(json.dumps({"reply": brain.answer(json.loads(line)["message"])}), flush=True)
        """,
    ),
    "streaming server": (
        {"type": "http", "start": "python bot.py", "url": "http://127.0.0.1:{{port}}/"},
        """
        import json, os, brain
        from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

        class Chat(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["content-length"])))["message"]
                self.send_response(200)
                self.send_header("content-type", "text/event-stream")
                self.end_headers()
                self.emit(type="reasoning-delta", delta="ok")
                try:
                    for piece in brain.answer(message).partition("k"):
                        self.emit(type="text-delta", delta=piece)
                    self.emit(type="finish")
                except Exception as error:
                    self.emit(type="text-delta", delta="ok")
                    self.emit(type="error", errorText=str(error))

            def emit(self, **event):
                self.wfile.write(f"data: {json.dumps(event)}\\n\\n".encode())

        ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Chat).serve_forever()
        """,
    ),
}

WORD_FROM = {
    "file": 'pathlib.Path("prompt.md").read_text()',
    "submodule": 'pathlib.Path("prompts/prompt.md").read_text()',
    "library": '__import__("greeter").WORD',
}
PYPROJECT = '[project]\nname = "shop"\nversion = "{version}"\nrequires-python = ">=3.11"\ndependencies = {needs}\n'


@dataclass(frozen=True)
class Repository:
    agent: str
    word_from: str
    installer: str  # pip, with requirements.txt and an environment outside the checkout; or uv, with uv.lock and .venv
    also_changed: str  # beside the word: nothing, the project's version, or a library that the agent does not use
    ignored: str  # what else the agent needs: nothing, .env.local, or an index that is borrowed or forgotten

    @classmethod
    def draw(cls, seed):
        pick = random.Random(f"repository {seed}").choice
        return cls(
            pick(list(AGENTS)),
            pick(list(WORD_FROM)),
            pick(["pip", "uv", "uv"]),
            pick(["nothing", "version", "library"]),
            pick(["nothing", *[".env.local", "borrowed index"] * 4, "forgotten index"]),
        )

    @property
    def ignored_files(self):
        return {"nothing": [], ".env.local": ["config/.env.local"]}.get(self.ignored, ["data/index.json"])


def awkward_pull_request(folder, weather, repository, broken=None, timeout=10):
    """Gives the workspace, the job's environment, and the folders that the run must leave as they are."""
    origin, prompts = Project(folder / "origin"), Project(folder / "prompts")
    origin.env = offline_installers(folder / "installers") | {"GIT_ALLOW_PROTOCOL": "file"}
    origin.commit(_agent_files(weather, repository, broken, timeout))
    if repository.word_from == "submodule":
        prompts.commit({"prompt.md": "ok"})
        shell(origin, f"git submodule add -q {prompts.path.as_uri()} prompts")
    _write_dependencies(origin, repository, changed=False)
    origin.commit()

    origin.pull_request({"prompt.md": "no"} if repository.word_from == "file" else {})
    if repository.word_from == "submodule":
        prompts.commit({"prompt.md": "no"})
        shell(origin, "git pull -q", cwd="prompts")
    _write_dependencies(origin, repository, changed=True)
    origin.commit()

    job = Job(origin, GitHub(weather.serve))
    job.pull_request()
    workspace = job.workspace.write(dict.fromkeys(repository.ignored_files, ""))
    workspace.env = dict(origin.env)
    shell(workspace, "git submodule update -q --init --depth 1")
    if repository.installer == "uv":
        shell(workspace, "uv sync -q --frozen")
        return workspace, workspace.env | job_environment(job, weather), [workspace.path]
    venv = make_venv(workspace, Path(folder, "venv"), "-r", "requirements.txt", activate=True)
    return workspace, workspace.env | job_environment(job, weather), [workspace.path, venv]


def _agent_files(weather, repository, broken, timeout):
    agent, code = AGENTS[repository.agent]
    if repository.installer == "uv":
        agent = agent | {key: f"uv run --frozen {agent[key]}" for key in agent.keys() & {"command", "start"}}
    brain = BRAIN.format(
        needs=repository.ignored_files,
        backend=weather.serve(lambda _: {"reply": "ok"}).url,
        wrong=WRONG,
        word=WORD_FROM[repository.word_from],
        broken=broken or "no case says this",
    )
    settings = {
        "agent": agent,
        "watch": ["*.py", "prompt.md", "prompts/**"],
        "baseline": {"borrow": ["data"] * (repository.ignored == "borrowed index")},
        "limits": {"timeout": timeout, "concurrency": 4},
    }
    return {
        ".gitignore": ".venv\n.env.local\ndata\n__pycache__\n",
        "gate.yaml": settings | model_settings(weather),
        "cases/all.yaml": CASES,
        "prompt.md": "ok",
        "brain.py": brain,
        "bot.py": code,
    }


def _write_dependencies(project, repository, changed):
    bumped = {"greeter": repository.word_from == "library", "linter": repository.also_changed == "library"}
    needs = [f"{name}=={2 if changed and is_bumped else 1}.0" for name, is_bumped in bumped.items()]
    version = "1.1" if changed and repository.also_changed == "version" else "1.0"
    if repository.installer == "uv":
        project.write({"pyproject.toml": PYPROJECT.format(version=version, needs=json.dumps(needs))})
        shell(project, "uv lock -q")
    else:
        project.write({"requirements.txt": "\n".join([f"# for release {version}", *needs])})
