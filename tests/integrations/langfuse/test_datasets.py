"""A Langfuse dataset as cases."""

import pytest

import gate
from tests.support.langfuse import route
from tests.support.model import calls, model
from tests.support.server import Response, unused_url

NAME = "team/golden set"
DATASET = f"langfuse:{NAME}"


@pytest.fixture
def golden(shop, langfuse):
    """The shop with a dataset of these inputs and expected outputs, whose items are called i1, i2 and so on."""

    def write(*items, version="4.60.0", **config):
        hub = langfuse(version)
        for number, item in enumerate(items, 1):
            hub.add_item(NAME, f"i{number}", *item)
        shop(**{"cases": [DATASET], "limits": {"max_trials": 60}, "policy": {"look": "quick"}} | config)
        return hub

    return write


def test_the_experiments_are_attached_to_the_datasets_own_items(project, golden):
    hub = golden(("one", "ok"), ("bad", "ok"), ("archived bad", "ok"))
    hub.archived.add("i3")

    result = project.run()

    assert result.code == 1, result
    assert {case["id"]: case["change"] for case in result.run["cases"]} == {
        f"{DATASET}::i1": "unchanged",
        f"{DATASET}::i2": "regressed",
    }
    [dataset] = result.run["datasets"]
    roots = [root for root in hub.roots() if root["experiment.id"]]
    keys = ("experiment.item.id", "experiment.dataset.id", "experiment.item.version")
    assert sorted(tuple(root[key] for key in keys) for root in roots) == [
        (item, hub.datasets[NAME], dataset["at"]) for item in ("i1", "i1", "i2", "i2")
    ]
    assert (hub.asked("v2/datasets"), hub.asked("dataset-items")) == ([], [])
    assert all(root["experiment.id"] in result.run["tracing"]["comparison_url"] for root in roots)
    assert f"Dataset: {NAME} as of {dataset['at']}" in result.stdout
    assert f"{DATASET}::i2" in result.text("comment.md")
    assert project.run(f"{DATASET}::i1").run["totals"]["cases"] == 1


def test_on_v3_the_runs_are_linked_to_its_own_items(project, golden):
    hub = golden(("one", "ok"), version="3.225.4", langfuse={"required": True})
    result = project.run()
    assert (result.code, [link["datasetItemId"] for link in hub.run_items]) == (0, ["i1", "i1"]), result
    assert f"/datasets/{hub.datasets[NAME]}/compare" in result.run["tracing"]["comparison_url"]


def test_cases_in_files_beside_a_dataset_get_experiments_of_their_own(project, golden):
    hub = golden(("three", "ok"), cases=["cases", DATASET], langfuse={"required": True})
    assert project.run().code == 0
    assert [item["datasetName"] for item in hub.items.values()] == [NAME, "shop", "shop"]
    pairs = {(root["experiment.id"], root["experiment.dataset.id"]) for root in hub.roots() if root["experiment.id"]}
    assert len(pairs) == len(dict(pairs)) == 4


def test_gates_own_copies_in_a_dataset_of_the_projects_name_are_not_played(project, golden):
    golden(("three", "ok"), cases=["cases", DATASET], name=NAME)
    assert [project.run().run["totals"]["cases"] for _ in range(2)] == [3, 3]


@pytest.mark.parametrize(
    ("item", "columns"),
    [
        (("Où 😀", "ok"), {}),
        (({"question": "Où 😀", "tier": 2}, {"answer": "ok"}), {}),
        (([{"role": "system", "content": "S"}, {"role": "user", "content": "Où 😀"}], "ok"), {}),
        (({"messages": [{"role": "user", "content": "Où 😀"}]}, {"role": "assistant", "content": "ok"}), {}),
        (({"args": ["Où 😀"], "kwargs": {}}, {"output": "ok"}), {}),
        (([{"role": "user", "content": [{"type": "text", "text": "Où 😀"}]}], "ok"), {}),
        (
            ({"args": [], "kwargs": {"q": "Où 😀"}}, None, {"a": "ok"}),
            {"input.q": "question", "metadata.a": "expected"},
        ),
        (("Où 😀", {"answer": "ok", "n": 2}), {}),
    ],
)
def test_items_of_the_usual_shapes_are_the_same_case(project, golden, item, columns):
    golden(item, columns=columns)
    with project.entered():
        [case] = gate.load_cases(env=project.env)
    assert [(turn.user, [(it.kind, it.value) for it in turn.checks]) for turn in case.turns] == [
        ("Où 😀", [("contains_answer", ["ok"])])
    ]


def test_items_of_several_shapes_mix_and_a_traced_tool_call_is_expected(project, golden):
    call = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"id": 7}'}}
    golden(
        ("a", "fine"), ("b", {"answer": "fine"}), ("c", {"role": "assistant", "content": None, "tool_calls": [call]})
    )
    with project.entered():
        cases = gate.load_cases(env=project.env)
    assert [[(check.kind, check.value) for _, check in case.all_checks()] for case in cases] == [
        [("contains", ["fine"])],
        [("contains", ["fine"])],
        [("tool_called", [{"name": "find", "arguments": {"id": 7}}])],
    ]


def test_a_dataset_is_never_taken_for_a_folder(project, golden):
    golden(("one", "ok"))
    result = project.gate("new", "case", "extra", "--user", "hi", "--expect", "ok")
    assert (result.code, list(project.path.glob("langfuse*"))) == (0, []), result
    project.write({f"{DATASET}/a.yaml": {"turns": ["hi"], "expect": {"contains": "ok"}}})
    assert [case["id"] for case in project.listed(DATASET)] == [f"{DATASET}::i1"]


def test_the_comparison_shows_an_items_own_expected_output_and_metadata(project, golden):
    hub = golden(("one", "ok", {"topic": "billing"}))
    assert project.run().code == 0
    [root] = [root for root in hub.roots(side="draft") if root["experiment.id"]]
    assert (root["experiment.item.expected_output"], root.data("experiment.item.metadata")["topic"]) == (
        "ok",
        "billing",
    )


def test_an_items_input_fills_the_variables_of_a_managed_prompt(project, golden, serve):
    llm = serve(model(lambda _: "ok"))
    agent = {"type": "prompt", "model": "m", "base_url": llm.url, "prompt": {"langfuse": "p", "version": 1}}
    hub = golden(
        ({"country": "Peru", "tone": "dry"}, "ok"), agent=agent, baseline={}, columns={"input.country": "question"}
    )
    hub.add_prompt(
        "p", [{"role": "system", "content": "Be {{tone}}"}, {"role": "user", "content": "Capital of {{country}}?"}]
    )
    assert project.run().code == 0
    assert [message["content"] for message in calls(llm)[0].messages] == ["Be dry", "Capital of Peru?"]


def test_every_page_shows_the_dataset_as_it_was_at_the_start(project, golden):
    hub = golden(*((f"q{number}", "ok") for number in range(230)))

    def add_an_item(asked):
        if route(asked) == "dataset-items" and "page=1" not in asked.path:
            hub.add_item(NAME, f"new{len(hub.items)}", "late", "ok")

    hub.trouble = add_an_item
    assert [case["name"] for case in project.listed()] == [f"q{number}" for number in range(230)]


def test_a_resumed_run_keeps_the_items_that_it_began_with(project, golden, serve):
    down = [Response("no", 401)]
    agent = {"type": "http", "url": serve(lambda _: down[0] if down else {"reply": "ok"}).url}
    hub = golden(("one", "ok"), agent=agent, baseline={})
    first = project.run()
    down.clear()
    hub.add_item(NAME, "i1", "one", "never")
    assert (first.code, project.run("--resume", out=first.folder).code, project.run().code) == (3, 0, 1)


def test_a_pull_request_that_drops_the_dataset_weakens_the_tests(project, golden):
    golden(("three", "ok"), cases=["cases", DATASET])
    project.commit()
    config = (project.path / "gate.yaml").read_text()
    project.pull_request({"gate.yaml": config.replace(f"- {DATASET}\n", "")})
    result = project.run("--base", "main")
    assert [(it["id"], it["old_outcome"]) for it in result.run["weakened"]] == [(f"{DATASET}::i1", "passed")], result


def test_an_item_that_expects_nothing_is_named_and_skipped(project, golden):
    golden(("one", "ok"), ("two", None))
    result = project.run()
    assert result.run["totals"]["cases"] == 1
    assert f'{DATASET}::i2 "two"' in result.run["warnings"][0]


@pytest.mark.parametrize(
    ("items", "config", "message"),
    [
        ([("one", "ok")], {"cases": ["langfuse:other"]}, 'Langfuse has no dataset "other"'),
        ([("one", "ok"), ("two", "/(/")], {}, f"{DATASET}::i2: "),
        ([("one", "ok"), (None, "ok")], {}, f"{DATASET}::i2: the user says nothing"),
        ([({"country": "Peru"}, "Lima")], {}, "input.country"),
        ([("one", None)], {}, "there is nothing to test"),
    ],
)
def test_a_dataset_that_cannot_be_played_is_bad_input(project, golden, items, config, message):
    golden(*items, **config)
    result = project.run()
    assert result.code == 2, result
    assert message in " ".join(result.stderr.split())


def test_a_dataset_without_active_items_is_bad_input(project, golden):
    golden(("one", "ok")).archived.add("i1")
    result = project.run()
    assert (result.code, "has no active item" in result.stderr) == (2, True), result


@pytest.mark.parametrize("command", ["run", "list"])
def test_a_langfuse_that_cannot_be_reached_is_exit_3_even_beside_cases_in_files(project, golden, command):
    golden(("one", "ok"), cases=["cases", DATASET])
    result = project.gate(command, env={"LANGFUSE_BASE_URL": unused_url()})
    assert result.code == 3, result
    assert f'Langfuse was asked for the dataset "{NAME}", but cannot connect' in " ".join(result.output.split())


def test_without_keys_it_is_bad_input(project, golden):
    golden(("one", "ok"))
    result = project.run(env={"LANGFUSE_PUBLIC_KEY": "", "LANGFUSE_SECRET_KEY": ""})
    assert (result.code, "LANGFUSE_SECRET_KEY are not set" in " ".join(result.stderr.split())) == (2, True), result
