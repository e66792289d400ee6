"""gate suggest, against a scripted model."""

import subprocess

import pytest
import yaml

from gate.authoring.suggest.edits import Prompt
from tests.support.model import calls, model

SECRET = "sk-live-0123456789"
PROMPT = "You work for {{shop}}.\nBe brief.\nGreet people.\n"
TOOLS = [{"type": "function", "function": {"name": "find_order", "parameters": {"type": "object"}}}]
CASES = [
    {"name": "hours", "turns": [{"user": "When do you open?", "expect": {"contains": "9:30"}}]},
    {"name": "greets", "turns": [{"user": "Hi", "expect": {"contains": "Hello"}}]},
    {"name": "hopeless", "turns": [{"user": "Sing", "expect": {"contains": "la la"}}]},
]


@pytest.fixture
def shop(project, serve):
    """A prompt agent that obeys two rules, and an adviser that gives `answers` in turn."""

    def start(*answers, cases=CASES):
        queue = list(answers)

        def answer(call):
            if call.model == "adviser":
                return queue.pop(0) if queue[1:] else queue[0]
            rules = {"Give the hours": "At 9:30.", "Greet people": "Hello!"}
            return " ".join(said for rule, said in rules.items() if rule in call.messages[0]["content"]) or "Hm."

        server = serve(model(answer))
        agent = {"type": "prompt", "model": "agent", "base_url": server.url, "prompt": "prompt.md", "tools": "t.yaml"}
        config = {"agent": agent, "judge": {"model": "adviser"}}
        files = {"gate.yaml": config, "prompt.md": PROMPT, "t.yaml": TOOLS, "cases/all.yaml": {"cases": cases}}
        project.commit({f"bot/{name}": content for name, content in files.items()})
        return lambda: [call for call in calls(server) if call.model == "adviser"]

    return start


def edit(old, new):
    return {"reason": "It lacks a rule.", "edits": [{"old": old, "new": new}]}


def apply(folder, patch):
    subprocess.run(["git", "apply"], cwd=folder, input=patch.encode(), check=True, capture_output=True)


def test_a_verified_fix_is_a_patch_and_leaves_the_file_alone(project, shop):
    switched_off = [CASES[0] | {"enabled": False}, *CASES[1:]]
    asked = shop(edit("Be curt.", "x"), edit("Be brief.", "Be brief. Give the hours."), cases=switched_off)
    result = project.gate("suggest", "fix", "hours", "--verify", cwd="bot")
    assert result.code == 0, result
    assert "1 fixed; 1 still pass; 1 still fail" in result.stderr
    assert 'did not say \\"9:30\\"' in asked()[0].text
    assert "is not in the prompt" in asked()[1].last
    assert project.git("status", "--porcelain", "--ignored") == ""
    apply(project.path / "bot", result.stdout)
    assert (project.path / "bot/prompt.md").read_text() == PROMPT.replace("brief.", "brief. Give the hours.")
    again = project.gate("suggest", "fix", "hours", cwd="bot")
    assert (again.code, again.stdout, len(asked())) == (0, "", 2)


@pytest.mark.parametrize(
    ("answer", "report"),
    [
        (edit("Greet people.", "Give the hours."), ["fixed: hours", "broke: greets"]),
        (edit("", "Try harder."), ["not fixed: hours"]),
    ],
)
def test_verifying_shows_a_bad_edit(project, shop, answer, report):
    shop(answer)
    result = project.gate("suggest", "fix", "hours", "--verify", cwd="bot")
    assert result.code == 1, result
    assert [line.split("  ")[0] for line in result.stderr.splitlines() if "  before " in line] == report


@pytest.mark.parametrize("answer", ["I would rather not.", {"reason": "The tool is broken.", "edits": []}])
def test_no_usable_edit_is_no_diff(project, shop, answer):
    shop(answer)
    result = project.gate("suggest", "fix", "hours", cwd="bot")
    assert (result.code, result.stdout) == (3, "")


def test_a_fix_for_any_agent_from_a_stored_run_keeps_secrets(project, serve):
    server = serve(model(lambda call: edit("Be brief.", "Give the hours.")))
    config = {"agent": {"type": "python", "function": "bot:reply"}, "judge": {"model": "m", "base_url": server.url}}
    project.env = {"SHOP_KEY": SECRET}
    files = {"gate.yaml": config, "bot.py": "def reply(request): return 'Hm.'", "cases/a.yaml": CASES[0]}
    project.write(files | {"p.txt": f"Key {SECRET}\n\nBe brief.\n"}).run()
    assert "--prompt FILE" in project.gate("suggest", "fix", "hours").stderr
    assert project.gate("suggest", "fix", "hours", "--prompt", "p.txt", "--verify").code == 2
    result = project.write({"bot.py": None}).gate("suggest", "fix", "hours", "--prompt", "p.txt", "--run", "last")
    assert SECRET not in result.output + calls(server)[0].text
    apply(project.path, result.stdout)
    assert (project.path / "p.txt").read_text() == f"Key {SECRET}\n\nGive the hours.\n"


@pytest.mark.parametrize("name", ["p.md", "my prompt é.md", 'a"b.md'])
@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("a\nb", "b", "c", "a\nc"),
        ("a\nb", "", "c", "a\nb\nc\n"),
        ("", "", "c", "c\n"),
        ("\ufeffa\r\nb\r\nc\r\n", "a\nb", "x\ny", "\ufeffx\r\ny\r\nc\r\n"),
        ("one\x0c\n  two\n  three\n-- x\n", "two three", "four", "one\x0c\n  four\n-- x\n"),
    ],
)
def test_git_takes_the_patch_however_the_file_was_saved(tmp_path, name, before, old, new, after):
    (tmp_path / name).write_bytes(before.encode())
    prompt = Prompt.read(tmp_path / name)
    apply(tmp_path, prompt.patch(prompt.edited([{"old": old, "new": new}]), tmp_path.resolve()))
    assert (tmp_path / name).read_bytes() == after.encode()


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("e", "x", "times"),
        ("{{shop}}", "us", "must keep"),
        ("brief", "brief", "nothing"),
        ("brief", "\x1b[2J", "plain"),
    ],
)
def test_edits_that_cannot_stand_are_refused(tmp_path, old, new, fault):
    with pytest.raises(ValueError, match=fault):
        Prompt(tmp_path, PROMPT).edited([{"old": old, "new": new}])


def draft(name, user, **expect):
    checks = {"contains": [], "not_contains": [], "tool_called": [], "tool_not_called": []} | expect
    return {"name": name, "turns": [{"user": user, "expect": checks}], "criteria": [], "mocks": []}


def test_drafts_are_valid_new_and_switched_off(project, shop):
    mocked = {"mocks": [{"tool": "find_order", "returns": '{"late": true}'}], "enabled": True, "critical": True}
    first = [
        draft("../late order", "Where is my order?", tool_called=["find_order"]) | mocked,
        draft("copy", "when do you open", contains=["9"]),
        draft("idle", "Tell me a joke"),
        draft("dreamt", "Cancel it all", tool_called=["cancel"]),
    ]
    second = [draft("rude", "You useless tin!", contains=["Hello"]), draft("spare", "One too many", contains=["x"])]
    asked = shop({"cases": first}, {"cases": second})
    project.write({"bot/knowledge/returns.md": "Returns take 30 days.", "bot/knowledge/.env": "HIDDEN=1"})
    result = project.gate("suggest", "cases", "--count", "2", "--focus", "rude users", cwd="bot")
    assert result.code == 0, result
    assert all(text in asked()[0].last for text in ("Be brief.", "find_order", "30 days", "rude users", "you open?"))
    assert "HIDDEN" not in asked()[0].text
    assert all(text in asked()[1].last for text in ("too like", "tests nothing", "no tool"))
    drafts = project.listed("--tag", "suggested", cwd="bot")
    assert [(case["file"], case["enabled"], case["critical"]) for case in drafts] == [
        ("cases/suggested/late-order.yaml", False, False),
        ("cases/suggested/rude.yaml", False, False),
    ]
    saved = yaml.safe_load((project.path / "bot" / drafts[0]["file"]).read_text())
    assert saved["mocks"] == [{"tool": "find_order", "returns": {"late": True}}]
    assert project.run("rude", cwd="bot").code == 0


def test_drafts_draw_on_the_folders_that_the_agent_reads_and_its_declared_tools(project, serve):
    server = serve(model(lambda call: {"cases": [draft("late", "Where is it?", tool_called=["find_order"])]}))
    config = {
        "agent": {"type": "python", "function": "bot:reply"},
        "judge": {"model": "m", "base_url": server.url},
        "coverage": {"tool_files": "tools.yaml", "tools": "hand_off"},
    }
    texts = {"notes/a.md": "Open at 9:30", "faq/b.md": "Returns take 30 days", "docs/c.md": "Our payroll"}
    bot = 'NOTES, ROUTE = HERE / "notes", "/docs"  # see https://example.com/docs/'
    project.write({"gate.yaml": config, "tools.yaml": TOOLS, "bot.py": bot, **texts})
    result = project.gate("suggest", "cases", "--count", "1")
    assert result.code == 0, result
    assert "2 tools, 2 knowledge files from faq, notes" in result.stdout
    assert [text in calls(server)[0].text for text in (*texts.values(), "parameters")] == [True, True, False, True]


def test_nothing_is_written_where_no_draft_can_be_kept(project, shop):
    shop({"cases": [draft("hours", "Anything", contains=["x"])]})
    assert project.gate("suggest", "cases", "--count", "11", cwd="bot").code == 2
    result = project.gate("suggest", "cases", cwd="bot")
    assert (result.code, project.git("status", "--porcelain")) == (3, "")
    assert 'too like "hours"' in result.stderr
