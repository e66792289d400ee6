import json

import pytest

from tests.support.bots import case, scripted, served, suite
from tests.support.server import Response


@pytest.fixture
def agent(project, serve):
    server = serve(scripted(weak=["no"]))
    project.write({**served(server.url), "cases/all.yaml": suite("a", "b", "weak")})
    with (project.path / "gate.yaml").open("a") as file:
        file.write("baseline: {file: baseline.json}\n")
    return server


def test_records_main_and_compares_with_it(project, agent):
    assert project.gate("baseline").code == 0
    text = (project.path / "baseline.json").read_text()
    assert {key: entry["trials"] for key, entry in json.loads(text)["cases"].items()} == {
        "cases/all.yaml::a": "PPPPP",
        "cases/all.yaml::b": "PPPPP",
        "cases/all.yaml::weak": "FFFFF",
    }
    project.gate("baseline")
    assert (project.path / "baseline.json").read_text() == text, "recording a steady agent again makes no diff"
    project.commit()
    project.pull_request({"prompt.txt": "x"})
    agent.requests.clear()
    steady = project.run("--base", "main")
    assert (steady.code, len(agent.requests), steady.cases["weak"]["change"]) == (0, 3, "still_failing")

    agent.respond = scripted(a=["no"], b=["no", "ok"])
    project.gate("baseline")  # the change records its own failures, which must not count
    result = project.run("--base", "main")
    assert (result.code, result.cases["a"]["change"], result.cases["weak"]["change"]) == (1, "regressed", "fixed")
    assert "baseline.json changed" in result.run["weakened"][0]["detail"]


def test_an_edited_case_has_no_record_and_a_moved_one_keeps_it(project, agent):
    project.gate("baseline")
    project.write({"cases/all.yaml": case("a", expect={"equals": "ok"}), "cases/moved.yaml": case("weak")})
    result = project.run()
    assert (result.code, result.cases["a"]["change"], result.cases["weak"]["change"]) == (0, None, "still_failing")


def test_refuses_a_record_that_could_prove_nothing(project, agent):
    thin = project.gate("baseline", "--repeat", "1")
    assert (thin.code, agent.requests) == (2, [])
    assert "too thin" in thin.stderr
    agent.respond = scripted(a=[Response("", 400)])
    assert project.gate("baseline").code == 3
    assert not (project.path / "baseline.json").exists()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"schema": 1, "judge": "another", "cases": {}}', "different judge"),
        ('{"schema": 2}', "upgrade gate"),
        ('{\n<<<<<<< HEAD\n"schema": 1}', "baseline.json:2"),
    ],
)
def test_refuses_a_record_that_cannot_be_compared(project, agent, text, said):
    result = project.write({"baseline.json": text}).run()
    assert (result.code, agent.requests) == (2, [])
    assert said in result.stderr


def test_the_change_that_mends_a_broken_record_can_pass(project, agent):
    project.commit({"baseline.json": "<<<<<<<", "cases/all.yaml": case("a")})
    project.pull_request({"prompt.txt": "x"})
    assert "baseline.json (base commit)" in project.run("--base", "main").stderr
    project.gate("baseline")
    mended = project.run("--base", "main")
    assert (mended.code, mended.run["baseline"]) == (0, "none")
