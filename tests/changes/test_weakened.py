from tests.support.bots import answers, case, config, in_repo, suite
from tests.support.model import judgement, model


def weakened(result):
    return {entry["id"].partition("::")[2]: entry["how"] for entry in result.run["weakened"]}


def test_lists_what_was_weakened_and_plays_the_old_versions(project):
    two = {"contains": ["ok", "fine"]}
    before = {
        "deleted": case("deleted"),
        "off": case("off"),
        "fewer words": case("fewer words", expect=two),
        "more choices": case("more choices", expect={"contains_any": ["ok"]}),
        "slower": case("slower", expect={"max_latency_ms": 50_000}),
        "not critical": case("not critical", critical=True),
        "narrower": case("narrower", watch="agent/**"),
        "easier": case("easier"),
    }
    after = {
        "off": case("off", enabled=False),
        "fewer words": case("fewer words"),
        "more choices": case("more choices", expect={"contains_any": ["ok", "sorry"]}),
        "slower": case("slower", expect={"max_latency_ms": 90_000}),
        "not critical": case("not critical"),
        "narrower": case("narrower", watch="agent/*.py"),
        "easier": case("easier", "slower"),
    }
    replies = dict.fromkeys([*before, "dropped"], "ok fine")
    project.commit(
        in_repo(suite(*before.values()), replies, cases=["cases", "more"]) | {"more/x.yaml": case("dropped")}
    )
    project.pull_request(
        {
            **config(),
            "cases/all.yaml": suite(*after.values()),
            **answers(**replies | {"deleted": "no", "fewer words": "ok"}),
        }
    )
    result = project.run("--base", "main")
    assert result.code == 0, result
    gone = {"deleted": "deleted", "off": "switched off", "dropped": "dropped"}
    assert weakened(result) == dict.fromkeys(before, "loosened") | gone
    would_fail = {entry["id"] for entry in result.run["weakened"] if entry["old_outcome"] == "failed"}
    assert would_fail == {"cases/all.yaml::deleted", "cases/all.yaml::fewer words"}
    assert "would have failed" in result.stdout
    assert "would have failed" in result.text("comment.md")


def test_moving_renaming_and_asking_for_more_weaken_nothing(project):
    before = suite(
        "moved", "renamed", "stricter", "longer", case("wider", watch="agent/*.py"), case("off", enabled=False)
    )
    replies = dict.fromkeys(["moved", "renamed", "stricter", "longer", "wider"], "ok fine")
    project.commit(in_repo(before, replies, policy={"weakened_tests": "block"}, ignore=["docs/**"]))
    longer = case("longer")
    longer["turns"].insert(0, {"user": "hello"})
    stricter = case("stricter", expect={"contains": ["fine", "OK fine"], "not_contains": "rude"}, critical=True)
    project.pull_request(
        {
            **config(policy={"weakened_tests": "block", "min_score": 0.9}, ignore=["docs/old/**"]),
            "cases/all.yaml": suite(stricter, longer, case("new name", "renamed"), case("wider", watch="agent/**")),
            "cases/sub/moved.yaml": case("moved"),
        }
    )
    result = project.run("--base", "main")
    assert (result.code, result.run["weakened"]) == (0, []), result


def test_a_change_cannot_lower_its_own_floor(project):
    project.commit(in_repo(suite("a", "b"), {"a": "ok"}, policy={"min_pass_rate": 0.9}, judge={"model": "strict"}))
    project.pull_request(
        config(policy={"min_pass_rate": 0.5}, judge={"model": "kind"}, watch="agent/**", ignore="x/**")
    )
    result = project.run("--base", "main")
    assert (result.code, [block["rule"] for block in result.run["blocks"]]) == (1, ["min_pass_rate"])
    assert [entry["detail"] for entry in result.run["weakened"]] == [
        "policy.min_pass_rate goes from 0.9 to 0.5",
        "`watch` is narrower",
        "`ignore` is wider",
        "`judge` changed",
    ]
    assert project.run("--base", "main", "--accept").code == 0


def test_renaming_the_config_does_not_shed_the_policy(project):
    project.commit(in_repo(suite("a", "b"), {"a": "ok"}, policy={"min_pass_rate": 0.9}))
    project.pull_request({"gate.yaml": None, "gate.yml": config()["gate.yaml"]})
    assert project.run("--base", "main").code == 1


def test_deleting_a_case_blocks_where_the_policy_says_so(project):
    project.commit(in_repo(suite("a"), {"a": "ok"}, policy={"weakened_tests": "block"}) | {"cases/b.yaml": case("b")})
    project.pull_request({"cases/b.yaml": None})
    result = project.run("--base", "main")
    assert (result.code, result.run["cases"], weakened(result)) == (1, [], {"b": "deleted"})
    accepted = project.run("--base", "main", "--accept")
    assert (accepted.code, accepted.run["accepted"][0]["rule"]) == (0, "weakened_tests")


def test_thinning_out_a_criterion_and_ignoring_more_are_listed(project, serve):
    judge = {"model": "m", "base_url": serve(model(judgement)).url}
    project.commit(in_repo(case("a", rubric="1. Is right (100%)"), {"a": "ok"}, judge=judge, ignore="/*.md"))
    thinned = case("a", rubric="1. Is right (1%)\n2. Is in English (99%)")
    project.pull_request({**config(judge=judge, ignore="*.md"), "cases/all.yaml": thinned})
    assert [entry["detail"] for entry in project.run("--base", "main").run["weakened"]] == [
        'a trial can now pass without the criterion "Is right"',
        "`ignore` is wider",
    ]
