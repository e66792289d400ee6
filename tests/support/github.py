"""A loopback stand-in for GitHub's API, and a job whose workspace is checked out as actions/checkout does it."""

import io
import json
import re
import sys
import zipfile
from dataclasses import dataclass, field
from urllib.parse import parse_qs, urlsplit

from tests.support.project import Project, Result
from tests.support.server import Response

REPO = "acme/shop"
TOKEN = "ghs_0123456789abcdefJOBTOKEN"
BOT = "github-actions[bot]"
NUMBER = 7
# Answers from answers.json, and otherwise repeats what it was told.
AGENT = """
    import json, pathlib

    def reply(request):
        answers = json.loads(pathlib.Path("answers.json").read_text())
        return answers.get(request["message"], request["message"])
"""
CONFIG = {
    "agent": {"type": "python", "function": "agent:reply", "python": sys.executable},
    "limits": {"concurrency": 1},
}
CASES = """
    cases:
      - name: greets
        turns: [{user: hello, expect: {contains: hello}}]
      - name: refunds
        turns: [{user: refund, expect: {contains: refund}}]
"""
FILES = {"gate.yaml": CONFIG, "agent.py": AGENT, "answers.json": "{}", "cases/shop.yaml": CASES}
BROKEN = {"answers.json": '{"refund": "no"}'}
HARMLESS = {"answers.json": '{"other": "words"}'}


class GitHub:
    """Has an Enterprise Server's addresses and GitHub's limits. `interfere` may answer a request in its place."""

    def __init__(self, serve):
        self.comments = []
        self.pull = None
        self.events = []
        self.runs = None  # None: the token lacks `actions: read`
        self.artifacts = []
        self.storage = None  # another server holds the artifacts
        self._serve = serve
        self.login = BOT
        self.read_only = False
        self.interfere = lambda asked: None
        self.server = serve(lambda asked: self.interfere(asked) or self.respond(asked))
        self.env = {
            "GITHUB_API_URL": f"{self.server.url}/api/v3",
            "GITHUB_GRAPHQL_URL": f"{self.server.url}/api/graphql",
        }

    def add_comment(self, body, login):
        number = 1000 + len(self.server.requests) * 1000 + len(self.comments)
        user = {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}
        self.comments.append({"id": number, "node_id": f"IC_{number}", "body": body, "user": user})
        return self.comments[-1]

    def upload(self, run_id, name, folder):
        """As actions/upload-artifact does."""
        self.storage = self.storage or self._serve(lambda asked: self.artifacts[int(asked.path[1:])]["zip"])
        with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as opened:
            for file in folder.rglob("[!.]*"):
                opened.write(file, file.relative_to(folder))
        number = len(self.artifacts)
        listed = {"id": number, "name": name, "created_at": f"2026-01-01T10:{number:02}:00Z"}
        self.artifacts.append({"run": run_id, "listed": listed, "zip": archive.getvalue()})

    def _actions(self, path):
        match path.split("/")[2:]:
            case ["runs"]:
                return {"workflow_runs": self.runs}
            case ["runs", number]:
                return next(run for run in self.runs if run["id"] == int(number))
            case ["runs", number, "artifacts"]:
                return {"artifacts": [it["listed"] for it in self.artifacts if it["run"] == int(number)]}
            case ["artifacts", number, "zip"]:
                return Response("", 302, {"location": f"{self.storage.url}/{number}"})

    @property
    def ours(self):
        return [comment["body"] for comment in self.comments if comment["user"]["login"] == self.login]

    @property
    def writes(self):
        return [asked.method for asked in self.server.requests if asked.method != "GET" and "/repos/" in asked.path]

    def respond(self, asked):
        address = urlsplit(asked.path)
        path = address.path.removeprefix(f"/api/v3/repos/{REPO}")
        forbidden = Response({"message": "Resource not accessible by integration"}, 403)
        if asked.headers.get("authorization") != f"Bearer {TOKEN}":
            return Response({"message": "Bad credentials"}, 401)
        if path == "/api/v3/user":
            return forbidden if self.login.endswith("[bot]") else {"login": self.login}
        if path == "/api/graphql":
            known = {it["node_id"]: it["user"]["login"] == self.login for it in self.comments}
            return {
                "data": {"nodes": [{"id": id, "viewerDidAuthor": known[id]} for id in asked.json["variables"]["ids"]]}
            }
        if asked.method != "GET":
            return forbidden if self.read_only else self._write(asked, path)
        if path == f"/pulls/{NUMBER}" and self.pull:
            return self.pull
        if path.startswith("/actions/"):
            return forbidden if self.runs is None else self._actions(path)
        lists = {f"/issues/{NUMBER}/comments": self.comments, f"/issues/{NUMBER}/events": self.events}
        return self._page(lists[path], address) if path in lists else Response({"message": "Not Found"}, 404)

    def _page(self, items, address):
        query = {name: int(values[0]) for name, values in parse_qs(address.query).items()}
        size, page = min(100, query.get("per_page", 30)), query.get("page", 1)
        link = f'<{self.server.url}{address.path}?per_page={size}&page={page + 1}>; rel="next"'
        return Response(items[(page - 1) * size : page * size], headers={"link": link} if items[page * size :] else {})

    def _write(self, asked, path):
        for comment in self.comments:
            if (asked.method, path) == ("DELETE", f"/issues/comments/{comment['id']}"):
                self.comments.remove(comment)
                return Response("", 204)
        if asked.method == "DELETE":
            return Response({"message": "Not Found"}, 404)
        body = asked.json["body"]
        if len(body.encode()) > 65_536:
            return Response({"message": "Body is too long (maximum is 65536 characters)"}, 422)
        if (asked.method, path) == ("POST", f"/issues/{NUMBER}/comments"):
            return Response(self.add_comment(body, self.login), 201)
        for comment in self.comments:
            if (asked.method, path) == ("PATCH", f"/issues/comments/{comment['id']}"):
                comment["body"] = body
                return comment
        return Response({"message": "Not Found"}, 404)


@dataclass(repr=False)
class StepResult(Result):
    outputs: dict = field(default_factory=dict)
    summary: str = ""

    @property
    def commands(self):
        """The lines of the log that the runner would obey."""
        return [line for line in re.split(r"[\r\n]", self.output) if line.lstrip().startswith("::") or "##[" in line]


class Job:
    """`origin` is the repository on GitHub. Each event gets a fresh workspace."""

    def __init__(self, origin, github):
        self.origin = origin
        self.github = github
        self.workspace = None
        self.name, self.payload = "workflow_dispatch", {}
        self.env = {}
        self.run_id = 100

    def check_out(self, revision, depth=1):
        self.run_id += 1
        self.workspace = Project(self.origin.path.parent / f"work-{self.run_id}" / "shop")
        self.workspace.git("init", "-q")
        self.workspace.git("remote", "add", "origin", self.origin.path.as_uri())
        self.workspace.git("fetch", "-q", *([f"--depth={depth}"] if depth else []), "origin", revision)
        self.workspace.git("checkout", "-q", "--detach", "FETCH_HEAD")

    def event(self, name, revision, **payload):
        self.name, self.payload = name, {"repository": {"full_name": REPO, "default_branch": "main"}, **payload}
        self.check_out(self.origin.git("rev-parse", revision))

    def test_merge(self, branch="change"):
        self.origin.git("checkout", "-q", "--detach", "main")
        self.origin.git("merge", "-q", "--no-ff", "-m", "test merge", branch)
        self.origin.git("update-ref", f"refs/pull/{NUMBER}/merge", "HEAD")
        self.origin.git("checkout", "-q", branch)
        return self.origin.git("rev-parse", f"refs/pull/{NUMBER}/merge")

    def pull_request(self, files=None, *, name="pull_request", action="synchronize", fork=False, at=None, **payload):
        """Pushes `files` to the pull request, which is opened if need be, and checks out `at` or its test merge."""
        if files is not None:
            self.origin.commit(files) if self.github.pull else self.origin.pull_request(files)
        self.github.pull = {
            "labels": [],
            "updated_at": "2026-01-01T10:00:00Z",
            "base": {
                "sha": self.origin.git("merge-base", "main", "change"),
                "ref": "main",
                "repo": {"full_name": REPO},
            },
            **(self.github.pull or {}),
            "number": NUMBER,
            "head": {
                "sha": self.origin.git("rev-parse", "change"),
                "ref": "change",
                "repo": {"full_name": "stranger/shop" if fork else REPO},
            },
        }
        pull = json.loads(json.dumps(self.github.pull))
        self.event(name, at or self.test_merge(), action=action, number=NUMBER, pull_request=pull, **payload)

    def environment(self):
        temp = self.workspace.path.parent / "_temp"
        commands = temp / "_runner_file_commands"
        commands.mkdir(parents=True, exist_ok=True)
        (temp / "event.json").write_text(json.dumps(self.payload))
        files = {
            f"GITHUB_{name}": commands / name.lower() for name in ("OUTPUT", "STEP_SUMMARY", "ENV", "PATH", "STATE")
        }
        for path in files.values():
            path.write_text("")
        return {
            "CI": "true",
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": self.name,
            "GITHUB_EVENT_PATH": str(temp / "event.json"),
            "GITHUB_REPOSITORY": REPO,
            "GITHUB_SERVER_URL": self.github.server.url,
            "GITHUB_WORKSPACE": str(self.workspace.path),
            "GITHUB_WORKFLOW": "gate",
            "GITHUB_JOB": "gate",
            "GITHUB_RUN_ID": str(self.run_id),
            **{name: str(path) for name, path in files.items()},
            **self.github.env,
            **self.env,
        }

    def step(self, *arguments, env=None):
        """A `gate` command in a `run:` step, with the token mapped."""
        env = self.environment() | (env if env is not None else {"GITHUB_TOKEN": TOKEN})
        done = self.workspace.gate(*arguments, env=env)
        with open(env["GITHUB_OUTPUT"]) as lines, open(env["GITHUB_STEP_SUMMARY"]) as summary:
            outputs = dict(line.rstrip("\n").split("=", 1) for line in lines)
            folder = self.workspace.path / outputs.get("out", "")
            return StepResult(done.code, done.stdout, done.stderr, folder, outputs, summary.read())

    def action(self, env=None, **inputs):
        """The action, with its inputs named as the runner names them for a container."""
        inputs = {"token": TOKEN} | inputs
        variables = {f"INPUT_{name.upper().replace('_', '-')}": str(value) for name, value in inputs.items()}
        return self.step("action", env=variables | (env or {}))
