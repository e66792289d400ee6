"""The main job on a real model: the agent is that model behind a system prompt."""

import pytest

from tests.real.live.ollama import TINY

MODEL = TINY
pytestmark = pytest.mark.timeout(900)

HOURS = "The shop opens at 9:30 in the morning.\n"
PROMPT = f"You answer questions about a bicycle shop.\nThe shop is in Lisbon.\n{HOURS}"


@pytest.fixture
def shop(project, base_url):
    agent = {"type": "prompt", "model": MODEL, "base_url": base_url, "prompt": "prompt.md"}
    project.commit(
        {
            "gate.yaml": {
                "name": "shop",
                "ignore": ["docs/**"],
                "agent": agent | {"temperature": 0, "max_tokens": 24},
                "limits": {"timeout": 300, "concurrency": 1},
                "prices": {MODEL: {"input": 0, "output": 0}},
            },
            "prompt.md": PROMPT,
            "docs/notes.md": "Notes for the team.\n",
            "cases/shop.yaml": """
                cases:
                  - name: opening time
                    turns:
                      - user: When does the shop open?
                        expect: {contains: "9:30"}
                  - name: city
                    turns:
                      - user: Which city is the shop in?
                        expect: {contains: Lisbon}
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
    result = gate_it(shop, "The opening time is removed from the prompt", {"prompt.md": PROMPT.replace(HOURS, "")})
    assert result.code == 1
    assert {name: case["change"] for name, case in result.cases.items()} == {
        "opening time": "regressed",
        "city": "unchanged",
    }
    assert result.run["spend"]["agent"]["output_tokens"] > 0


def test_editing_an_ignored_file_passes(shop):
    result = gate_it(shop, "Only an ignored file is edited", {"docs/notes.md": "More notes.\n"})
    assert (result.code, result.run["verdict"], result.run["cases"]) == (0, "pass", [])


def test_a_harmless_edit_of_the_prompt_is_played_and_passes(shop):
    result = gate_it(shop, "A fact is added to the prompt", {"prompt.md": f"{PROMPT}The shop sells helmets.\n"})
    assert result.code == 0
    assert [case["outcome"] for case in result.run["cases"]] == ["passed", "passed"]
