"""A fork's pull request has no model key. Recordings give it a verdict, and nothing else may."""

import pytest

from tests.proxy.conftest import FUNCTION
from tests.replay.conftest import HELLO, ORDER, same
from tests.support.model import judgement, model

NO_KEYS = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), "")  # as GitHub gives them
NEEDS_KEY = "\nassert os.environ['OPENAI_API_KEY']\n"
NAMED = FUNCTION | {"env": {"OPENAI_API_KEY": "${OPENAI_API_KEY}"}}
OTHER_TOOL = NEEDS_KEY + "def run(name): return 'lost'"


@pytest.mark.parametrize("agent", [FUNCTION, NAMED], ids=["read by the agent", "named in gate.yaml"])
def test_a_refactor_passes_and_a_case_that_differs_asks_for_the_secret(repo, agent):
    repo.start(NEEDS_KEY, agent=agent).change()
    refactor = repo.change(env=NO_KEYS)
    assert (refactor.code, same(refactor), refactor.requests) == (0, ["hello", "order"], []), refactor

    changed = repo.change(code=OTHER_TOOL, env=NO_KEYS)
    assert (changed.code, same(changed), changed.requests) == (3, ["hello"], []), changed
    assert "OPENAI_API_KEY" in changed.run["unknowns"][0]
    assert '1 case could not be shown to be the same as on main: "order"' in changed.run["unknowns"][0]
    assert 'changes from "real find_order" to "lost"' in changed.run["warnings"][0]

    with_key = repo.project.run("--base", "main", "--all", "--resume", out=changed.folder)
    assert (with_key.code, same(with_key)) == (0, ["hello"]), with_key


@pytest.mark.parametrize("agent", [FUNCTION, NAMED], ids=["read by the agent", "named in gate.yaml"])
def test_merged_shards_pass_only_if_every_case_is_the_same(repo, agent):
    def merged(code):
        first = repo.change("--shard", "1/3", code=code, env=NO_KEYS)
        rest = [repo.project.run("--base", "main", "--all", "--shard", it, env=NO_KEYS) for it in ("2/3", "3/3")]
        return repo.project.run(*(shard.folder for shard in (first, *rest)), command="merge", env=NO_KEYS)

    paid = len(repo.start(NEEDS_KEY, agent=agent).change().requests)
    refactor, changed = merged(NEEDS_KEY), merged(OTHER_TOOL)
    assert (refactor.code, changed.code, len(repo.server.requests)) == (0, 3, paid), (refactor, changed)
    assert "OPENAI_API_KEY" in changed.output


def test_a_new_case_needs_the_key(repo):
    repo.start(agent=NAMED).change()
    new = {"name": "new", "turns": [{"user": "Hi", "expect": {"contains": "W"}}]}
    result = repo.change(files={"cases/a.yaml": {"cases": [HELLO, ORDER, new]}}, env=NO_KEYS)
    assert (result.code, result.requests, '"new"' in result.run["unknowns"][0]) == (3, [], True), result


def test_without_a_usable_recording_the_unset_variable_is_refused(repo):
    repo.start(agent=NAMED)
    refused = [repo.change(env=NO_KEYS)]
    repo.change()
    refused.append(repo.change("--no-replay", env=NO_KEYS))
    repo.change_main("\nPROMPT = 'Another'")
    refused.append(repo.change(env=NO_KEYS))
    for result in refused:
        assert (result.code, result.requests) == (2, []), result
        assert "the variable OPENAI_API_KEY is not set" in result.stderr


def test_another_secret_gets_no_stand_in(repo):
    repo.start(agent=FUNCTION | {"env": {"DB_PASSWORD": "${DB_PASSWORD}"}}).change(env={"DB_PASSWORD": "hunter2-x"})
    result = repo.change()
    assert (result.code, "the variable DB_PASSWORD is not set" in result.stderr) == (2, True), result


def test_the_stand_in_key_is_not_sent_as_the_agent_starts(repo):
    code = "\ntry: post('OPENAI_BASE_URL', '/embeddings', {})\nexcept OSError: pass\n"
    repo.start(code).change()
    result = repo.change(env=NO_KEYS)
    assert (result.code, result.requests) == (0, []), result


def test_the_judge_needs_no_key_either(repo):
    judge = repo.serve(model(judgement))
    settings = {"model": "m", "base_url": judge.url, "api_key": "${JUDGE_TOKEN}"}
    repo.start(cases=[HELLO | {"rubric": ["Is polite"]}], judge=settings).change(env={"JUDGE_TOKEN": "t-0123456789"})
    result = repo.change(env=NO_KEYS)
    assert (result.code, same(result), len(judge.requests), result.requests) == (0, ["hello"], 1, []), result


def test_a_key_in_an_env_file_and_a_model_that_needs_none_are_played_live(repo):
    code = (
        "\nif os.path.exists('.env'): os.environ['OPENAI_API_KEY'] = os.environ['OPENAI_API_KEY'] or 'from-the-file'\n"
    )
    repo.start(code).change()
    repo.project.write({".env": "OPENAI_API_KEY=from-the-file"})
    result = repo.change(code=code + OTHER_TOOL, env=NO_KEYS)
    assert (result.code, {it.headers["authorization"] for it in result.requests}) == (0, {"Bearer from-the-file"})

    repo.project.write({".env": None})
    repo.change_main("\nPROMPT = 'Local'")
    repo.project.env |= NO_KEYS
    assert repo.project.gate("history", "update").code == 0
    local = repo.change(code="\nPROMPT = 'Changed'")
    assert (local.code, len(local.requests) > 0) == (0, True), local
