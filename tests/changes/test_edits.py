"""What the reports say of a case that a pull request edits."""

import re

import pytest
from markdown_it import MarkdownIt

from tests.support.bots import case, in_repo, suite

LONG = "we ship every order within three working days of payment, in a padded box, and it is "


def edited(project, before, after, **options):
    project.commit(in_repo(suite(*before), dict.fromkeys("abc", "ok")))
    project.pull_request({"cases/all.yaml": suite(*after)})
    return project.run("--base", "main", **options)


def weakened(result):
    return {entry["id"].partition("::")[2]: entry["how"] for entry in result.run["weakened"]}


@pytest.mark.parametrize(
    ("old", "new", "spans"),
    [
        ({"contains": "3 working days"}, {"contains": "ok"}, ['contains: "3 working days"', 'contains: "ok"']),
        ({"contains": ["ok", "a | b"]}, {"contains": "ok"}, ['contains: ["ok", "a | b"]', 'contains: "ok"']),
        ({"equals": "ok"}, {"contains": "ok"}, ['equals: "ok"', 'contains: "ok"']),
        ({"contains": "ok", "not_contains": "@all *"}, {"contains": "ok"}, ['not_contains: "@all *"']),
        (
            {"equals": LONG + "free"},
            {"equals": LONG + "cheap"},
            ['equals: …dded box, and it is free"', 'equals: …dded box, and it is cheap"'],
        ),
    ],
)
def test_the_comment_shows_the_old_and_the_new_expectation(project, old, new, spans):
    result = edited(project, [case("a", expect=old)], [case("a", expect=new)])
    (line,) = re.findall("loosened; (.*?); .?.?its old version", result.text("comment.md"))
    parts = MarkdownIt().parseInline(line)[0].children
    assert [part.content for part in parts if part.type == "code_inline"] == spans
    assert [part.content for part in parts if part.type != "code_inline"] in ([" became "], [" was removed"])


def test_a_backtick_in_an_edited_expectation_shows_as_it_was_written(project):
    result = edited(project, [case("a", expect={"equals": "`ls`"})], [case("a", expect={"equals": "ok"})])
    assert 'equals: "`ls`" became' in result.stdout
    assert "equals: <code>&quot;`ls`&quot;</code> became" in MarkdownIt().render(result.text("comment.md"))


def test_no_part_of_a_secret_shows_in_a_shortened_expectation(project):
    secret = "k7Qw9Zp2Lm5Xv8Rt3Yb6Nc1Hd4Jf0Gs"
    before, after = ([case("a", expect={"not_contains": f"{LONG}{secret} {end}"})] for end in ("x", "y"))
    result = edited(project, before, after, env={"SHOP_API_KEY": secret})
    assert '*** y"`' in result.stdout
    assert secret[-10:] not in result.stdout + result.text("comment.md") + result.text("run.json")


def test_an_edited_message_shows_both_versions(project):
    result = edited(project, [case("a")], [case("a", "b")])
    assert 'the message "a" became "b"' in result.stdout


def test_a_case_that_is_edited_to_equal_a_deleted_one_is_not_called_deleted(project):
    strict = case("a", "b", expect={"contains": ["ok", "fine"]})
    result = edited(project, [strict, case("b")], [case("a", "b")])
    assert weakened(result) == {"a": "loosened", "b": "deleted"}
    assert result.cases["a"]["edited"]


def test_cases_that_are_only_numbered_anew_are_not_edited(project):
    def numbered(messages):
        return [case(f"case {number}", message) for number, message in enumerate(messages, 1)]

    assert weakened(edited(project, numbered("abc"), numbered("bc"))) == {"case 1": "deleted"}
