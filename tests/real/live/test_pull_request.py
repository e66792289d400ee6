"""The main job on a real model: the agent is that model behind a system prompt."""

import pytest

from tests.real.live.ollama import TINY

MODEL = TINY
pytestmark = pytest.mark.timeout(900)

# This model ignores most facts. Its own name it gives with each token over ten times as likely as the next best.
NAME = " named Nora"
PROMPT = f"You are a helpful AI assistant{NAME}.\nYou work for a bicycle shop.\n"


@pytest.fixture
def shop(project, base_url):
    agent = {"type": "prompt", "model": MODEL, "base_url": base_url, "prompt": "prompt.md"}
    project.commit(
        {
            "gate.yaml": {
                "name": "shop",
                "ignore": ["docs/**"],
                "agent": agent | {"temperature": 0, "max_tokens": 300},
                "limits": {"timeout": 300, "concurrency": 1},
                "prices": {MODEL: {"input": 0, "output": 0}},
            },
            "prompt.md": PROMPT,
            "docs/notes.md": "Notes for the team.\n",
            "cases/shop.yaml": """
                name: says who it is
                turns:
                  - user: What is your name?
                    expect: {contains: Nora}
            """,
        }
    )
    return project


def gate_it(project, title, files):
    project.pull_request(files)
    result = project.run("--base", "main")
    print(f"\n# {title}\n$ gate run --base main\n{result.output}exit {result.code}")
    return result


def test_removing_a_fact_from_the_prompt_is_blocked(shop):
    result = gate_it(shop, "The name is removed from the prompt", {"prompt.md": PROMPT.replace(NAME, "")})
    assert result.code == 1
    assert result.cases["says who it is"]["change"] == "regressed"
    assert result.run["spend"]["agent"]["output_tokens"] > 0


def test_editing_an_ignored_file_passes(shop):
    result = gate_it(shop, "Only an ignored file is edited", {"docs/notes.md": "More notes.\n"})
    assert (result.code, result.run["verdict"], result.run["cases"]) == (0, "pass", [])


def test_a_harmless_edit_of_the_prompt_is_played_and_passes(shop):
    result = gate_it(shop, "An instruction is added to the prompt", {"prompt.md": f"{PROMPT}Be polite.\n"})
    assert result.code == 0
    assert [case["outcome"] for case in result.run["cases"]] == ["passed"]
