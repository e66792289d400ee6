"""A prompt that is managed in Langfuse as the agent, against a scripted model."""

import pytest
import yaml

from tests.support.github import GitHub, Job
from tests.support.langfuse import SECRET, route
from tests.support.model import Says, calls, model
from tests.support.project import ROOT
from tests.support.server import Response, unused_url

GOOD, BAD = "Say ok.", "Say no."
CASES = [{"name": name, "turns": [name], "expect": {"contains": "ok"}} for name in ("one", "two")]


def obey(call):
    return "no" if BAD in call.text else "ok"


@pytest.fixture
def support(serve, project, langfuse):
    """Langfuse, in which version 1 of the prompt is in production and version 2 is the draft, and the model."""

    def write(draft=f"{GOOD} Please.", *, old=GOOD, configs=({}, {}), answer=obey, cases=CASES, agent=None, **config):
        hub, llm = langfuse(), serve(model(answer))
        hub.add_prompt("shop/support", old, "production", config=configs[0])
        hub.add_prompt("shop/support", draft, "draft", config=configs[1])
        own = {"type": "prompt", "model": "m", "base_url": llm.url, "prompt": labelled("draft"), **(agent or {})}
        settings = {"name": "shop", "agent": own, "baseline": {"agent": {"prompt": labelled("production")}}}
        project.write(
            {"gate.yaml": settings | {"policy": {"look": "quick"}} | config, "cases/a.yaml": {"cases": cases}}
        )
        return hub, llm

    return write


def labelled(label):
    return {"langfuse": "shop/support", "label": label}


def production(hub):
    return hub.version_with("shop/support", "production")


def patches(hub):
    return [asked for asked in hub.server.requests if asked.method == "PATCH"]


def test_a_worse_draft_is_blocked_and_every_report_names_both_versions(project, support):
    hub, _ = support(BAD)
    result = project.run("--promote", "production")

    assert (result.code, production(hub), result.run["promoted"]) == (1, 1, None), result
    assert result.run["prompts"] == {
        "draft": {"name": "shop/support", "version": 2, "label": "draft"},
        "baseline": {"name": "shop/support", "version": 1, "label": "production"},
    }
    for report in (result.stdout, *map(result.text, ("comment.md", "junit.xml", "report.html"))):
        assert "support version 2 (draft)" in report.replace("\\", "")
        assert "support version 1 (production)" in report.replace("\\", "")
    generations = [span for span in hub.spans if span["type"] == "generation"]
    assert {(it["trace.metadata.side"], it["prompt.name"], it["prompt.version"]) for it in generations} == {
        ("draft", "shop/support", 2),
        ("baseline", "shop/support", 1),
    }


def test_labels_that_move_during_the_run_change_nothing_that_is_played(project, support):
    def edit_meanwhile(call):
        hub.add_prompt("shop/support", BAD, "draft")
        return obey(call)

    hub, _ = support(answer=edit_meanwhile)
    result = project.run("--promote", "production")

    assert (result.code, production(hub), result.run["promoted"]) == (0, 2, "production"), result
    assert 'the label "production" is now on version 2' in result.output


def test_a_pull_request_that_changes_no_file_still_compares_the_prompts(project, support):
    hub, _ = support(BAD, watch=["agent/**"])
    project.commit()
    project.pull_request({"README.md": "A typo"})
    blocked = project.run("--base", "main")
    assert blocked.code == 1, blocked
    assert "as shop/support version 2 (draft) is not shop/support version 1" in blocked.run["selection"]

    hub.put_labels("shop/support", 1, ["draft"])
    assert project.run("--base", "main").run["cases"] == []


def test_history_of_an_earlier_production_version_does_not_stand_in(project, support):
    hub, _ = support(BAD, old=BAD, cases=[*CASES, {"name": "any", "turns": ["x"], "expect": {"contains": "o"}}])
    project.commit()
    assert project.gate("history", "update").code == 0
    hub.add_prompt("shop/support", GOOD, "production")

    result = project.run("--base", "main")

    assert (result.code, result.cases["one"]["change"]) == (1, "regressed"), result


def test_a_chat_prompt_gets_the_conversation_where_it_has_room_for_it(project, support):
    chat = [
        {"type": "chatmessage", "role": "system", "content": "You work at {{ shop }}."},
        {"type": "placeholder", "name": "examples"},
        {"type": "placeholder", "name": "history"},
        {"role": "user", "content": "Customer: {{text}}"},
        {"type": "placeholder", "name": "scratchpad"},
    ]
    variables = {"shop": "Elm", "examples": [{"role": "assistant", "content": "Welcome to {{shop}}"}]}
    case = {"name": "chat", "variables": variables, "turns": ["a", "b"], "expect": {"contains": "ok"}}
    _, llm = support(chat, cases=[case], baseline={})

    result = project.run()

    assert (result.code, result.run["warnings"]) == (0, []), result
    assert [(message["role"], message["content"]) for message in calls(llm)[1].messages] == [
        ("system", "You work at Elm."),
        ("assistant", "Welcome to Elm"),
        ("user", "a"),
        ("assistant", "ok"),
        ("user", "Customer: b"),
    ]


@pytest.mark.parametrize(
    ("prompt", "sent"),
    [
        ("Answer {{question}}", ["Answer one", "one"]),
        ([{"role": "system", "content": "S"}], ["S", "one"]),
        ([{"role": "user", "content": "Be brief"}], ["Be brief", "one"]),
        ([{"type": "placeholder", "name": "chat"}, {"role": "system", "content": "S"}], ["one", "S"]),
    ],
)
def test_the_users_message_always_reaches_the_model(project, support, prompt, sent):
    _, llm = support(prompt, cases=CASES[:1], baseline={})
    assert project.run().code == 0
    assert [message["content"] for message in calls(llm)[0].messages] == sent


def test_a_variable_without_a_value_is_pointed_out(project, support):
    support(f"{GOOD} Tier: {{{{tier}}}}")
    warning = project.run().run["warnings"][0]
    assert "version 2 (draft) has {{tier}}, which the model is sent as it is in 2 cases" in warning


@pytest.mark.parametrize(
    "ending", [["{{qestion}}"], ["{{question}} {{customer}}"], []], ids=["misspelt", "added", "removed"]
)
def test_a_draft_that_needs_other_variables_from_the_app_is_not_promoted(project, support, ending):
    def chat(texts):
        return [{"role": "system", "content": GOOD}, *({"role": "user", "content": text} for text in texts)]

    hub, _ = support(chat(ending), old=chat(["{{question}}"]))
    result = project.run("--promote", "production")
    assert (result.code, patches(hub)) == (0, []), result
    assert "only one version of the prompt has {{" in result.output


def test_a_pull_request_that_deletes_the_failing_case_does_not_promote(project, support):
    hub, _ = support(answer=lambda call: "no" if "Please" in call.text and call.last == "two" else "ok")
    project.commit()
    project.pull_request({"cases/a.yaml": {"cases": CASES[:1]}})
    result = project.run("--base", "main", "--promote", "production")
    assert (result.code, patches(hub)) == (0, []), result
    assert "weakens the tests" in result.run["warnings"][-1]


def test_a_draft_that_passes_nothing_is_not_promoted(project, support):
    hub, _ = support(f"{BAD} Please.", old=BAD)
    result = project.run("--promote", "production")
    assert (patches(hub), result.run["promoted"]) == ([], None), result


def test_a_draft_that_replays_as_the_baseline_is_promoted(project, support):
    hub, _ = support(GOOD)
    result = project.run("--promote", "production")
    assert ([case["same_as_main"] for case in result.run["cases"]], production(hub)) == ([True, True], 2), result


def test_a_promotion_whose_answer_is_lost_still_counts(project, support):
    hub, _ = support()
    hub.trouble = lambda asked: (hub.answer(asked) and Response("", 400)) if asked.method == "PATCH" else None
    result = project.run("--promote", "production")
    assert (result.code, result.run["promoted"], production(hub)) == (0, "production", 2), result


def test_suggestions_are_drawn_from_the_managed_prompt(project, support):
    _, llm = support()
    project.gate("suggest", "cases")
    assert f"{GOOD} Please." in calls(llm)[0].text


def test_the_config_of_each_version_names_its_model_settings_and_tools(project, support):
    tools = [{"type": "function", "function": {"name": "find"}}]
    configs = {"model": "big"}, {"model": "small", "temperature": 0.9, "top_p": 0.5, "tools": tools}
    _, llm = support(
        GOOD, configs=configs, agent={"model": None}, answer=lambda call: Says("ok" * (call.model == "big") or "no")
    )

    result = project.run()

    assert (result.code, result.run["warnings"]) == (1, []), result
    bodies = {call.model: call.body for call in calls(llm)}
    assert [bodies["small"][key] for key in ("temperature", "top_p", "tools")] == [0.9, 0.5, tools]
    assert not bodies["big"].keys() & {"temperature", "top_p", "tools"}


@pytest.mark.parametrize("key", ["model", "top_k"])
def test_a_difference_in_the_config_that_was_not_played_is_not_promoted(project, support, key):
    hub, _ = support(configs=({key: "a"}, {key: "b"}))
    result = project.run("--promote", "production")
    assert (result.code, production(hub)) == (0, 1), result
    assert f'differ in "{key}" of their config, and that was not tested' in result.run["warnings"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"agent": {"prompt": labelled("drfat")}},
            'gate.yaml:6: Langfuse has no prompt "shop/support" with the label "drfat"',
        ),
        ({"baseline": {"agent": {"prompt": {"langfuse": "shop/support", "version": 9}}}}, "with version 9"),
        ({"agent": {"prompt": {"langfuse": "shop/support"}}}, "give it either `label` or `version`"),
        ({"agent": {"prompt": {"langfuse": "a", "lable": "b"}}}, 'unknown key "lable"; did you mean "label"?'),
        ({"agent": {"model": None}}, "names no model in its config"),
        ({"configs": ({}, {"temperature": "hot"})}, 'the config of shop/support version 2 (draft): "temperature"'),
        ({"configs": ({}, {"tools": [{"type": "web_search"}]})}, 'version 2 (draft): this tool has no "name"'),
    ],
)
def test_bad_input_is_refused_before_a_model_is_called(project, support, options, message):
    _, llm = support(**options)
    result = project.run()
    assert (result.code, llm.requests) == (2, []), result
    assert message in " ".join(result.stderr.split())


@pytest.mark.parametrize(
    "answer", [None, Response("<html>404</html>", 404), Response({"message": SECRET}, 401), Response({"data": []})]
)
def test_a_langfuse_that_does_not_deliver_is_no_pass_and_no_bad_input(project, support, answer):
    hub, _ = support()
    hub.trouble = lambda _: answer
    result = project.run(env={} if answer else {"LANGFUSE_BASE_URL": unused_url()})
    assert (result.code, result.run["verdict"]) == (3, "error"), result
    assert 'Langfuse was asked for the prompt "shop/support"' in result.run["reasons"][0]
    assert SECRET not in result.output + result.text("run.json")


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["production", "one"], {}, "needs a run of every enabled case"),
        (["production"], {"baseline": {}}, "needs a baseline"),
        (["production"], {"agent": {"prompt": "cases/a.yaml"}}, "needs a prompt from Langfuse"),
        (["production", "--base", "main"], {"baseline": {}}, "needs a baseline with another label"),
        (["production"], {"baseline": {"agent": {"prompt": labelled("latest")}}}, '"production" is on version 1'),
        (["latest"], {}, 'cannot set the label "latest"'),
    ],
)
def test_a_run_that_could_never_promote_is_refused(project, support, arguments, options, message):
    _, llm = support(**options)
    project.commit()
    result = project.run("--promote", *arguments)
    assert (result.code, llm.requests) == (2, []), result
    assert message in result.stderr


@pytest.mark.parametrize("flag", ["--accept", "--report-only"])
def test_a_regression_that_is_let_through_is_not_promoted(project, support, flag):
    hub, _ = support(BAD)
    result = project.run("--promote", "production", flag)
    assert (result.code, patches(hub)) == (0, []), result
    assert 'the label "production" was not moved' in result.output


@pytest.mark.parametrize(("broken", "cause"), [("two", "1 case could not be measured"), (f"{GOOD}\n", "the baseline")])
def test_a_pass_with_a_gap_is_not_promoted(project, support, broken, cause):
    hub, _ = support(
        answer=lambda call: Response("no", 400) if broken in call.text else "ok",
        policy={"max_errors": 1, "look": "quick"},
    )
    result = project.run("--promote", "production")
    assert (result.code, patches(hub)) == (0, []), result
    assert f"was not moved, as {cause}" in result.run["warnings"][-1]


def test_nothing_is_promoted_over_a_version_that_reached_production_meanwhile(project, support):
    def hotfix(call):
        if production(hub) == 1:
            hub.add_prompt("shop/support", "A hotfix", "production")
        return obey(call)

    hub, _ = support(answer=hotfix, limits={"concurrency": 1})
    result = project.run("--promote", "production")

    assert (result.code, production(hub)) == (3, 3), result
    assert '"production" went from version 1 to 3 during the run' in result.run["reasons"][0]


def test_a_label_that_langfuse_refuses_to_move_fails_the_job(project, support):
    hub, _ = support()
    hub.trouble = lambda asked: Response({"message": "protected label"}, 403) if asked.method == "PATCH" else None
    result = project.run("--promote", "production")
    assert (result.code, result.run["promoted"]) == (3, None), result
    assert "protected label" in result.run["reasons"][0]


def test_a_run_that_langfuse_was_required_to_store_is_not_promoted_without_that(project, support):
    hub, _ = support(langfuse={"required": True})
    hub.trouble = lambda asked: Response("no", 400) if route(asked) == "scores" else None
    assert (project.run("--promote", "production").code, patches(hub)) == (3, [])


def test_a_label_that_is_already_there_is_not_set_again(project, support):
    hub, _ = support()
    hub.put_labels("shop/support", 2, ["production"])
    result = project.run("--promote", "production")
    assert (result.code, patches(hub)) == (0, []), result
    assert "both sides play shop/support version 2" in result.run["notices"]


def test_only_the_merge_of_shards_promotes(project, support):
    hub, _ = support(policy={"look": "close"})
    shards = [project.run("--shard", part, "--promote", "production") for part in ("1/2", "2/2")]
    assert ([shard.code for shard in shards], patches(hub)) == ([0, 0], [])
    hub.add_prompt("shop/support", BAD, "draft")

    merged = project.run(*(shard.folder for shard in shards), command="merge")

    assert (merged.code, production(hub)) == (0, 2), merged


def test_a_merge_plays_its_further_trials_with_the_shards_version(project, support):
    seen = set()

    def slip_once(call):
        is_first = call.text not in seen
        seen.add(call.text)
        return "no" if is_first and "Please" in call.text and call.last in "0123" else obey(call)

    cases = [{"name": f"c{number}", "turns": [str(number)], "expect": {"contains": "ok"}} for number in range(10)]
    hub, llm = support(answer=slip_once, cases=cases, policy={"look": "close"})
    shards = [project.run("--shard", part) for part in ("1/2", "2/2")]
    hub.add_prompt("shop/support", BAD, "draft")
    before = len(llm.requests)

    merged = project.run(*(shard.folder for shard in shards), command="merge")

    assert (merged.code, len(llm.requests) > before) == (0, True), merged
    assert not any(BAD in call.text for call in calls(llm))


def test_shards_that_played_different_versions_are_not_merged(project, support):
    hub, _ = support()
    first = project.run("--shard", "1/2")
    hub.add_prompt("shop/support", BAD, "draft")
    merged = project.run(first.folder, project.run("--shard", "2/2").folder, command="merge")
    assert merged.code == 2, merged
    assert "the prompts in Langfuse differ" in " ".join(merged.stderr.split())


def test_a_resumed_run_goes_on_with_its_own_version(project, support):
    down = [Response("no", 401)]
    hub, _ = support(answer=lambda call: down[0] if down else obey(call))
    first = project.run()
    down.clear()
    hub.add_prompt("shop/support", BAD, "draft")

    resumed = project.run("--resume", out=first.folder)

    assert (first.code, resumed.code, resumed.run["prompts"]["draft"]["version"]) == (3, 0, 2), resumed


@pytest.mark.parametrize(("draft", "verdict", "version"), [(BAD, "block", 1), (f"{GOOD} Please.", "pass", 2)])
def test_the_shipped_workflows_step_gates_a_dispatch_from_langfuse(project, support, serve, draft, verdict, version):
    hub, _ = support(draft)
    project.commit()
    job = Job(project, GitHub(serve))
    job.event("repository_dispatch", "main", client_payload={"prompt": hub.prompts["shop/support"][-1]})
    workflow = yaml.safe_load((ROOT / "examples/workflows/langfuse-prompt.yml").read_text())
    given = workflow["jobs"]["gate"]["steps"][1]["with"]

    result = job.action(**{name: hub.env.get(name.upper().replace("-", "_"), it) for name, it in given.items()})

    assert (result.outputs["verdict"], production(hub)) == (verdict, version), result
    assert "version 2 (draft)" in result.summary.replace("\\", "")
