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
from tests.support.project import ROOT, Project, clean_env
from tests.support.server import unused_url

pytestmark = pytest.mark.timeout(1200)
PASSWORD = "only-for-this-test"
NOBODY = 65534
CHATTER = re.compile(r"::set-output::|LocalRepositoryCache|⭐|^time=")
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
# act resolves every action that a composite names, even in a step that it skips.
NO_SETUP_PYTHON = {"name": "unused", "runs": {"using": "composite", "steps": [{"run": "exit 1", "shell": "bash"}]}}


@pytest.fixture
def gitea():
    """Its address, and a token for each of two users. Gitea does not run as root."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this through test_host.py"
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


def test_the_comment_is_posted_and_updated_and_an_older_commit_leaves_it(gitea, project, tmp_path):
    url, tokens = gitea

    def api(method, path, body=None, user="acme"):
        headers = {"Authorization": f"Bearer {tokens[user]}"}
        answer = httpx.request(method, f"{url}/api/v1{path}", json=body, headers=headers, timeout=60)
        return answer.raise_for_status().content and answer.json()

    def comments():
        found = api("GET", "/repos/acme/shop/issues/1/comments")
        return [(it["id"], it["user"]["login"], it["body"]) for it in found]

    action = Project(tmp_path / "action")
    for name in call("git", "ls-files", cwd=ROOT).splitlines():
        action.write({name: (ROOT / name).read_bytes()} if (ROOT / name).is_file() else {})
    unused = Project(tmp_path / "setup-python").write({"action.yml": NO_SETUP_PYTHON})

    def act(pull):
        """Gitea makes no test merge, so the checkout is the pull request's head, at depth 1."""
        workspace = Project(tempfile.mkdtemp(dir=tmp_path))
        workspace.git("init", "-q")
        workspace.git("remote", "add", "origin", f"{url}/acme/shop.git")
        workspace.git("-c", f"http.extraheader={login}", "fetch", "-q", "--depth=1", "origin", pull["head"]["sha"])
        workspace.git("checkout", "-q", "-b", "change", "FETCH_HEAD")  # act's copy would lose an empty .git/refs
        event = {"action": "synchronize", "number": 1, "pull_request": pull, "repository": pull["base"]["repo"]}
        (tmp_path / "event.json").write_text(json.dumps(event))
        variables = {
            "GITHUB_API_URL": f"{url}/api/v1",
            "GITHUB_GRAPHQL_URL": f"{url}/api/graphql",
            "GITHUB_SERVER_URL": url,
            "GITHUB_REPOSITORY": "acme/shop",
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": tools.WHEELS,
        }
        command = [
            *(tools.PROGRAMS / "act", "pull_request", "-P", "ubuntu-latest=-self-hosted"),
            f"--eventpath={tmp_path}/event.json",
            *("--no-cache-server", "--action-offline-mode", "-s", f"GITHUB_TOKEN={tokens['acme']}"),
            f"--local-repository=OWNER/gate@v0={action.path}",
            f"--local-repository=actions/setup-python@v7={unused.path}",
            *(f"--env={name}={value}" for name, value in variables.items()),
        ]
        quiet = {"ACT_DISABLE_VERSION_CHECK": "1", "DOCKER_HOST": f"unix://{tmp_path}/no-docker.sock", "HOME": tmp_path}
        done = subprocess.run(command, cwd=workspace.path, env=clean_env(quiet), capture_output=True, text=True)
        log = [line for line in (done.stdout + done.stderr).splitlines() if not CHATTER.search(line)]
        show(f"act on commit {pull['head']['sha'][:7]}: exit {done.returncode}", "\n".join(log))
        return done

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

    blocked = act(first)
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
    assert act(second).returncode == 0
    ours, theirs = comments()
    show(f"comment {ours[0]} on Gitea, of {len(comments())}", ours[2])
    assert (ours[0], theirs[1:]) == (number, ("stranger", body))
    assert "**Passed** · 12 of 12 pass" in ours[2]

    assert "there is a newer commit" in act(first).stdout
    assert comments() == [ours, theirs]
