"""The files that `gate init` writes."""

import json
import re
import shlex
from pathlib import Path

from gate.authoring.writing import file_stem, scalar
from gate.config.loader import Config

AGENT_FILE = "starter_agent.py"
STARTER_FUNCTION = "starter_agent:reply"
AGENT = '''\
"""A stand-in for your agent. Point `agent` in gate.yaml at the real one, and delete this file."""


def reply(request):
    """Takes {"conversation_id", "message", "messages", ...}. Gives text, or {"reply", "tool_calls"}."""
    if "open" in request["message"].lower():
        return "We open at 9:30, Monday to Friday."
    return "I do not know. I can tell you when we open."
'''
STARTER_CASE = """\
name: opening hours
turns:
  - user: When do you open?
    expect:
      contains: ["9:30"]
"""
OWN_CASE = """\
# This shows only that the agent answers. `gate record` and `gate new case` write cases that show more.
name: answers a greeting
turns:
  - user: Hello
    expect:
      regex: '\\w'
"""
_CONFIG = """\
cases: [cases]
agent:
{agent}
policy:
  min_score: 0.8  # a run whose mean score is lower is blocked

# Rubrics, simulated users and `gate suggest` need a model, on any OpenAI-compatible server:
# judge: {{model: MODEL, api_key: "${{OPENAI_API_KEY}}"}}
"""
_BASELINE = """

# The address above is the pull request's agent. To compare it with main's, give that one too:
# baseline:
#   agent: {url: "https://main.example.com/chat"}
"""
_WORKFLOW = """\
name: {name}

# No path filter: gate picks the cases from the diff, and a required check that never starts stays pending.
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]  # the label gate:accept lets an intended change through
  merge_group:

permissions: {{}}

concurrency:
  group: ${{{{ github.workflow }}}}-${{{{ github.ref }}}}
  cancel-in-progress: true

jobs:
  {name}:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      pull-requests: write  # for the comment
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
{setup}      - uses: OWNER/gate{action}@v0  # put the owner of your copy of the action in place of OWNER
        with:
          config: {config}
{env}      - uses: actions/upload-artifact@v7
        if: ${{{{ !cancelled() }}}}
        with:
          name: {name}
          path: gate-results
"""
_PYTHON = """\
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
"""


def config(url: str | None, function: str | None) -> str:
    if url:
        return _CONFIG.format(agent=f"  type: http\n  url: {scalar(url)}{_BASELINE}")
    return _CONFIG.format(agent=f"  type: python\n  function: {scalar(function or STARTER_FUNCTION)}")


def workflow_name(folder: str) -> str:
    """Each project of a repository gets a workflow of its own. `folder` is the config's, from the root."""
    return "gate" if folder == "." else "gate-" + re.sub(r"[^a-z0-9_-]", "x", file_stem(folder))


def workflow(name: str, config: Config, root: Path) -> str:
    """An agent that runs from the repository needs the job's packages, which only the host action can see."""
    agent = config.draft.value
    on_host = agent.in_repo and not agent.is_sandbox
    setup = ""
    if on_host:
        install = _install(config.folder, root) if agent.definition.python_function else None
        setup = _PYTHON if agent.definition.python_function else ""
        setup += f"      - run: {scalar(install)}\n" if install else "      # Install what the agent needs here.\n"
    named = re.findall(r"(?<!\$)\$\{([A-Za-z_]\w*)\}", json.dumps(config.tree))
    env = "".join(
        f"          {variable}: ${{{{ secrets.{variable} }}}}\n"
        for variable in dict.fromkeys(named)
        if not variable.startswith(("GATE_", "GITHUB_"))
    )
    return _WORKFLOW.format(
        name=name,
        setup=setup,
        action="/host" if on_host else "",
        config=scalar(config.path.relative_to(root).as_posix()),
        env=env and f"        env:\n{env}",
    )


def _install(folder: Path, root: Path) -> str | None:
    for place in (folder, root):
        relative = place.relative_to(root)
        if (place / "requirements.txt").is_file():
            return f"pip install -r {shlex.quote((relative / 'requirements.txt').as_posix())}"
        if (place / "pyproject.toml").is_file():
            return f"pip install -e {shlex.quote(relative.as_posix())}"
    return None
