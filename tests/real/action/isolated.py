"""Run by test_host.py, inside a network namespace."""

import contextlib
import json
import re
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import httpx
import pytest

from tests.real.action import tools
from tests.real.action.tools import call, show
from tests.support.github import REPO, TOKEN, GitHub, Job
from tests.support.project import ROOT, Project, clean_env
from tests.support.replayed_shop import REFACTOR, commit_with_history, repeating_model
from tests.support.server import unused_url

pytestmark = pytest.mark.timeout(1200)
PASSWORD = "only-for-this-test"
NOBODY = 65534
CHATTER = re.compile(r"::set-output::|::debug::|LocalRepositoryCache|⭐|^time=")
SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = {url}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
"""
WORKFLOW = """
    on: pull_request
    jobs:
      gate:
        runs-on: ubuntu-latest
        steps:
          - uses: actions/checkout@v7
          - uses: OWNER/gate/host@v0
            id: gate
            with:
              min-score: "0.85"
          - if: always()
            env:
              VERDICT: ${{ steps.gate.outputs.verdict }}
              JUNIT: ${{ steps.gate.outputs.junit }}
            run: test -s "$JUNIT" && echo "the next step sees $VERDICT in $JUNIT"
"""
DOES_NOTHING = {"name": "nothing", "runs": {"using": "composite", "steps": [{"run": "true", "shell": "bash"}]}}


@pytest.fixture
def act(tmp_path):
    """Runs a workspace's workflows for an event. The cache lasts from one call to the next, and nothing else does."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this through test_host.py"
    action = Project(tmp_path / "action")
    for name in call("git", "ls-files", cwd=ROOT).splitlines():
        action.write({name: (ROOT / name).read_bytes()} if (ROOT / name).is_file() else {})
    nothing = Project(tmp_path / "nothing").write({"action.yml": DOES_NOTHING}).path
    actions = {
        "OWNER/gate@v0": action.path,
        "actions/cache@v6": tools.CACHE_ACTION,
        "actions/setup-python@v7": nothing,
        "actions/upload-artifact@v7": nothing,
    }

    def run(workspace, event, payload, token, variables):
        workspace.git("checkout", "-q", "-B", "tested")  # act's copy would lose an empty .git/refs
        (tmp_path / "event.json").write_text(json.dumps(payload))
        offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": tools.WHEELS, "CACHE_LIBRARY": tools.CACHE_LIBRARY}
        command = [
            *(tools.PROGRAMS / "act", event, "-P", "ubuntu-latest=-self-hosted", f"--eventpath={tmp_path}/event.json"),
            *("--cache-server-addr=127.0.0.1", f"--cache-server-path={tmp_path}/actions-cache"),
            *("--action-offline-mode", "-s", f"GITHUB_TOKEN={token}"),
            *(f"--local-repository={name}={folder}" for name, folder in actions.items()),
            *(f"--env={name}={value}" for name, value in (offline | variables).items()),
        ]
        home = tempfile.mkdtemp(dir=tmp_path)
        quiet = {"ACT_DISABLE_VERSION_CHECK": "1", "DOCKER_HOST": f"unix://{tmp_path}/no-docker.sock", "HOME": home}
        done = subprocess.run(command, cwd=workspace.path, env=clean_env(quiet), capture_output=True, text=True)
        log = [line for line in (done.stdout + done.stderr).splitlines() if not CHATTER.search(line)]
        show(
            f"act on {event}, at {workspace.git('rev-parse', '--short', 'HEAD')}: exit {done.returncode}",
            "\n".join(log),
        )
        return done

    return run


@pytest.fixture
def gitea(act):
    """Its address, and a token for each of two users. Gitea does not run as root."""
    url = unused_url()
    with tempfile.TemporaryDirectory(prefix="gitea-") as home:
        shutil.copy(tools.PROGRAMS / "gitea", home)
        Path(home, "app.ini").write_text(SETTINGS.format(port=url.rpartition(":")[2], url=url))
        call("chown", "-R", f"{NOBODY}:{NOBODY}", home)
        command = [f"{home}/gitea", "--work-path", home, "--config", f"{home}/app.ini"]
        env = {"HOME": home, "USER": "nobody", "PATH": "/usr/bin:/bin"}
        options = {"user": NOBODY, "group": NOBODY, "extra_groups": [], "cwd": home, "env": env}
        call(*command, "migrate", **options)
        tokens = {}
        for user in ("acme", "stranger"):
            account = ["--username", user, "--password", PASSWORD, "--email", f"{user}@example.com"]
            call(*command, "admin", "user", "create", *account, "--must-change-password=false", **options)
            token = ["generate-access-token", "--username", user, "--scopes", "all", "--raw"]
            tokens[user] = call(*command, "admin", "user", *token, **options).split()[-1]
        with subprocess.Popen([*command, "web"], stdout=subprocess.DEVNULL, **options) as server:
            try:
                for _ in range(600):
                    with contextlib.suppress(httpx.TransportError):
                        show("Gitea", httpx.get(f"{url}/api/v1/version").text)
                        break
                    time.sleep(0.2)
                yield url, tokens
            finally:
                server.kill()


def test_the_comment_is_posted_and_updated_and_an_older_commit_leaves_it(act, gitea, project, tmp_path):
    url, tokens = gitea

    def api(method, path, body=None, user="acme"):
        headers = {"Authorization": f"Bearer {tokens[user]}"}
        answer = httpx.request(method, f"{url}/api/v1{path}", json=body, headers=headers, timeout=60)
        return answer.raise_for_status().content and answer.json()

    def comments():
        found = api("GET", "/repos/acme/shop/issues/1/comments")
        return [(it["id"], it["user"]["login"], it["body"]) for it in found]

    def check(pull):
        """Gitea makes no test merge, so the checkout is the pull request's head, at depth 1."""
        workspace = Project(tempfile.mkdtemp(dir=tmp_path))
        workspace.git("init", "-q")
        workspace.git("remote", "add", "origin", f"{url}/acme/shop.git")
        workspace.git("-c", f"http.extraheader={login}", "fetch", "-q", "--depth=1", "origin", pull["head"]["sha"])
        workspace.git("checkout", "-q", "FETCH_HEAD")
        event = {"action": "synchronize", "number": 1, "pull_request": pull, "repository": pull["base"]["repo"]}
        variables = {
            "GITHUB_API_URL": f"{url}/api/v1",
            "GITHUB_GRAPHQL_URL": f"{url}/api/graphql",
            "GITHUB_SERVER_URL": url,
            "GITHUB_REPOSITORY": "acme/shop",
        }
        return act(workspace, "pull_request", event, tokens["acme"], variables)

    api("POST", "/user/repos", {"name": "shop", "private": True})
    api("PUT", "/repos/acme/shop/collaborators/stranger", {"permission": "read"})
    login = f"Authorization: token {tokens['acme']}"
    push = ["-c", f"http.extraheader={login}", "push", "-q", f"{url}/acme/shop.git"]
    breaking, mending = tools.changes()
    project.commit(tools.example_agent() | {".github/workflows/gate.yml": WORKFLOW})
    project.git(*push, "main")
    project.pull_request(breaking)
    project.git(*push, "change")
    while api("GET", "/repos/acme/shop")["empty"] or len(api("GET", "/repos/acme/shop/branches") or ()) < 2:
        time.sleep(0.2)  # Gitea takes a push in after it has answered
    first = api("POST", "/repos/acme/shop/pulls", {"head": "change", "base": "main", "title": "Keep answers short"})

    blocked = check(first)
    assert blocked.returncode == 1
    assert "the next step sees block in gate-results/run/junit.xml" in blocked.stdout
    [(number, _, body)] = comments()
    show(f"comment {number} on Gitea", body)
    assert "**Blocked: 1 regression**" in body

    api("POST", "/repos/acme/shop/issues/1/comments", {"body": body}, user="stranger")
    mended = project.commit(mending)
    project.git(*push, "change")
    while (second := api("GET", "/repos/acme/shop/pulls/1"))["head"]["sha"] != mended:
        time.sleep(0.2)
    assert check(second).returncode == 0
    ours, theirs = comments()
    show(f"comment {ours[0]} on Gitea, of {len(comments())}", ours[2])
    assert (ours[0], theirs[1:]) == (number, ("stranger", body))
    assert "**Passed** · 12 of 12 pass" in ours[2]

    assert "there is a newer commit" in check(first).stdout
    assert comments() == [ours, theirs]


def test_the_workflow_of_gate_init_carries_history_from_job_to_job(act, project, serve):
    """Each job has a new checkout, so the cache is all that they share. Main always fails one of its three cases."""
    model = serve(repeating_model())
    commit_with_history(project, model)
    assert project.gate("init").code == 0
    project.commit()
    job = Job(project, GitHub(serve))

    def run():
        """The entries that the job restored and saved, and the model calls that it paid for."""
        model.requests.clear()
        variables = project.env | job.github.env | {"GITHUB_REPOSITORY": REPO, "GITHUB_RUN_ID": job.run_id}
        done = act(job.workspace, job.name, job.payload, TOKEN, variables)
        assert done.returncode == 0
        logs.append(done.stdout)
        return *re.findall(r"\| ((?:restored|saved): \S+)", done.stdout), len(model.requests)

    logs = []
    job.event("push", "main", ref="refs/heads/main")
    assert run() == ("restored: nothing", "saved: gate/history/101-1", 15)

    project.commit({"README.md": "Hello"})
    job.event("push", "main", ref="refs/heads/main")
    assert run() == ("restored: gate/history/101-1", "saved: gate/history/102-1", 0)
    assert "Replayed 3 cases with no difference" in logs[-1]

    job.event("schedule", "main")
    assert run() == ("restored: gate/history/102-1", "saved: gate/history/103-1", 3)

    job.pull_request(REFACTOR)
    assert run() == ("restored: gate/history/103-1", 0)
    assert "same as main" in job.github.ours[0]
