"""What the copy of the base commit holds: borrowed files, submodules, Git LFS files, and a sparse checkout's part."""

import shutil

import pytest

from tests.support.bots import case, config, suite
from tests.support.git_server import AUTHORIZATION, private_git
from tests.support.github import TOKEN
from tests.support.packages import contents, shell
from tests.support.project import Project

NAMES = [f"case {number}" for number in range(20)]
needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")

NEEDS_A_FILE = """
import pathlib

def reply(request):
    file = pathlib.Path({file!r})
    if not file.exists():
        return "Sorry, something went wrong"
    return "no" if request["message"] in {broken!r} else "ok"
"""
READS_A_FILE = "def reply(request): return open({!r}).read()"


def needing(project, file, **settings):
    """Main passes all 20 cases if it has `file`, which git ignores. The change breaks 15."""
    bot = NEEDS_A_FILE.format(file=file, broken=[])
    ignore = ".env*\ndata/\n__pycache__\n*.log\n"
    project.commit({**config(**settings), "agent/bot.py": bot, "cases/all.yaml": suite(*NAMES), ".gitignore": ignore})
    project.write({file: "x", "debug.log": "", "agent/__pycache__/bot.pyc": ""})
    project.pull_request({"agent/bot.py": NEEDS_A_FILE.format(file=file, broken=NAMES[:15])})


@pytest.mark.parametrize(
    ("file", "borrow"),
    [
        (".env.local", []),
        ("agent/config/.env", []),
        ("data/index/part.bin", ["data"]),
        ("data/index/part.bin", ["./data/index/"]),
        ("data/index/part.bin", ["data/**/*.bin"]),
    ],
)
def test_borrows_env_files_and_what_the_config_names(project, file, borrow):
    needing(project, file, baseline={"borrow": borrow})
    result = project.run("--base", "main")
    assert (result.code, result.run["reasons"][0]) == (1, "15 cases regressed"), result


def test_names_the_ignored_paths_when_main_passes_nothing(project):
    needing(project, "data/index.bin")
    project.write({"agent/new.py": ""})
    result = project.run("--base", "main")
    assert result.code == 3, result
    for shown in (result.stdout, result.text("comment.md").replace("\\", "")):
        assert "lacks data/, which git does not hold" in shown
        assert "baseline.borrow" in shown
    project.commit(config(baseline={"borrow": ["data", "dtaa"]}))
    advised = project.run("--base", "main")
    assert advised.run["reasons"][0] == "15 cases regressed", "the change itself may follow the advice"
    assert '"dtaa"' in advised.run["warnings"][0]


@pytest.mark.parametrize(("needed", "code"), [("data/index.bin", 3), ("agent/bot.py", 0)])
def test_a_missing_file_that_only_some_cases_need_hides_no_regression(project, needed, code):
    """Main greets without the index. Where its code does not name `data/`, the fix is real."""
    bot = "import os\ndef reply(request): return 'ok' if request['message'] in {} and os.path.exists({!r}) else {}"
    otherwise = "'ok' if request['message'] == 'hello' else 'sorry'"
    passing = ["a", "b"] if code else []
    files = {**config(), "cases/all.yaml": suite("hello", "a", "b"), ".gitignore": "data/\n__pycache__"}
    project.commit({**files, "agent/bot.py": bot.format(passing, needed, otherwise)})
    project.write({"data/index.bin": "x"}).pull_request({"agent/bot.py": bot.format(["a"], needed, otherwise)})
    result = project.run("--base", "main")
    assert result.code == code, result
    assert "lacks data/" in result.stdout
    assert project.run("--base", "main", "--accept").code == 0


@pytest.mark.parametrize(("crashes_on", "calls"), [("b", (1, 2, 3)), ("a", (2, 3, 4))])
def test_a_stray_crash_does_not_hide_the_missing_file(project, tmp_path, crashes_on, calls):
    """The crash outlasts one trial's fresh starts, in the case that broke or in the one that looks fixed."""
    bot = """
        import os
        def reply(request):
            message = request["message"]
            if message != "hello" and not os.path.exists("data/index.bin"):
                return "sorry"
            if message == os.environ["CRASHES_ON"]:
                with open(os.environ["CALLS"], "a") as calls:
                    assert calls.tell() + calls.write("x") not in {}
            return "no" if message == {!r} else "ok"
    """
    files = {**config(), "cases/all.yaml": suite("hello", "a", "b"), ".gitignore": "data/\n__pycache__"}
    project.commit({**files, "agent/bot.py": bot.format(calls, None)})
    project.write({"data/index.bin": "x"}).pull_request({"agent/bot.py": bot.format(calls, "b")})
    result = project.run("--base", "main", env={"CRASHES_ON": crashes_on, "CALLS": str(tmp_path / "calls")})
    assert result.cases[crashes_on]["change"] in ("unconfirmed", "unchanged"), result
    assert result.code == 3, result
    assert "1 case that both fail may have regressed" in result.run["reasons"][0]


def test_the_baseline_cannot_write_into_a_borrowed_file_or_borrow_the_drafts_code(project):
    bot = """
        import os
        def reply(request):
            open("data/db", "a").write("x")
            return "no" if os.path.exists("data/new") else "ok"
    """
    project.commit({**config(baseline={"borrow": "data"}), "agent/bot.py": bot, "cases/a.yaml": case("a")})
    project.commit({".gitignore": "db"})
    project.pull_request({"data/db": "", "data/new": "", "agent/bot.py": "def reply(request): return 'no'"})
    before = contents(project.path)
    assert project.run("--base", "main").cases["a"]["change"] == "regressed"
    assert contents(project.path) == before


@pytest.mark.parametrize("source", ["os.environ['PROMPT']", "open('.env').read()[7:]"])
def test_an_absolute_path_in_a_variable_leads_to_mains_file(project, source):
    bot = f"import os\ndef reply(request): return open({source}).read()"
    project.commit({**config(), "agent/bot.py": bot, "cases/a.yaml": case("a"), "p.txt": "ok", ".gitignore": ".env"})
    project.pull_request({"p.txt": "no", ".env": f"PROMPT={project.path}/p.txt"})
    result = project.run("--base", "main", env={"PROMPT": f"{project.path}/p.txt"})
    assert result.cases["a"]["change"] == "regressed"


def with_submodule(project, tmp_path, **settings):
    prompts = Project(tmp_path / "prompts")
    prompts.commit({"system/main.md": "ok", "notes.txt": ""})
    bot = READS_A_FILE.format("prompts/system/main.md")
    project.commit({**config(**settings), "agent/bot.py": bot, "cases/a.yaml": case("a")})
    project.env |= {"GIT_ALLOW_PROTOCOL": "file"}
    shell(project, "git submodule add -q ../prompts prompts && git config -f .gitmodules submodule.prompts.ignore all")
    project.commit()
    project.pull_request({})
    return Project(project.path / "prompts")


@pytest.mark.parametrize(
    ("watch", "file", "code"),
    [("prompts/**", "system/main.md", 1), ("**/system/*.md", "system/main.md", 1), ("agent/**", "notes.txt", 0)],
)
def test_a_submodule_bump_selects_by_the_files_in_it(project, tmp_path, watch, file, code):
    with_submodule(project, tmp_path, watch=watch).commit({file: "no"})
    project.commit()
    result = project.run("--base", "main")
    assert (result.code, len(result.cases)) == (code, code), result


def test_a_submodule_that_the_change_removes_is_fetched_for_main(project, tmp_path):
    with_submodule(project, tmp_path)
    project.git("rm", "-qf", "prompts")
    project.commit({"prompts/system/main.md": "no"})
    assert project.run("--base", "main").cases["a"]["change"] == "regressed"


def with_lfs(project, tmp_path, change, *, smudge):
    """A clone of a pull request, in a repository that keeps *.bin in Git LFS."""
    project.commit({**config(), "agent/bot.py": READS_A_FILE.format("model.bin"), "cases/a.yaml": case("a")})
    shell(project, "git lfs install --local && git lfs track '*.bin'")
    project.commit({"model.bin": "ok", "video.bin": "large"})
    project.pull_request(change)
    clone = Project(tmp_path / "clone")
    shell(clone, f"git clone -q {project.path.as_uri()} . && git lfs install --local && git lfs pull -I '{smudge}'")
    return clone


@needs_lfs
def test_lfs_files_are_as_the_checkout_has_them_and_need_no_download(project, tmp_path):
    clone = with_lfs(project, tmp_path, {"agent/bot.py": "def reply(request): return 'no'"}, smudge="model.bin")
    shutil.rmtree(clone.path / ".git/lfs")
    clone.git("config", "lfs.url", "http://127.0.0.1:1/")
    assert clone.run("--base", "main").cases["a"]["change"] == "regressed"


@needs_lfs
def test_the_old_version_of_a_changed_lfs_file_is_fetched(project, tmp_path):
    clone = with_lfs(project, tmp_path, {"model.bin": "no"}, smudge="*")
    assert clone.run("--base", "main").cases["a"]["change"] == "regressed"


def test_a_sparse_checkout_of_a_private_repository(project, tmp_path, serve):
    notes = {f"agent/notes/{number}.txt": f"note {number}" for number in range(30)}
    bot = READS_A_FILE.format("agent/word.txt")
    project.commit({**config(), "agent/bot.py": bot, "agent/word.txt": "ok", "cases/a.yaml": case("a"), **notes})
    outside = project.commit({"films/long.bin": "not needed"})
    project.pull_request({"agent/word.txt": "no", **dict.fromkeys(notes, "edited")})
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("config", "uploadpack.allowAnySHA1InWant", "true")
    server = serve(private_git(project.path))
    clone = Project(tmp_path / "clone")
    git = f"git -c http.extraheader='Authorization: {AUTHORIZATION}'"
    shell(
        clone,
        f"{git} clone -q --filter=blob:none --sparse {server.url}/.git . && {git} sparse-checkout set agent cases",
    )
    before = len(server.requests)
    result = clone.run("--base", "main", env={"GITHUB_TOKEN": TOKEN, "GITHUB_SERVER_URL": server.url})
    assert result.cases["a"]["change"] == "regressed", result
    assert len(server.requests) - before <= 8
    missing = shell(clone, f"git rev-list --objects --missing=print {outside}^{{tree}}")
    assert missing.count("?") == 1, "the file outside the checkout is not fetched"
