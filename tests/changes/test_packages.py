"""The packages of the copy of the base commit, with real pip, uv and npm."""

import json

import pytest

from tests.support.bots import case, config, in_repo, suite
from tests.support.packages import (
    NODE_BOT,
    PYTHON_BOT,
    contents,
    make_venv,
    needs_npm,
    offline_installers,
    shell,
    tarballs,
)

BUILDING = "Building main's environment"
IGNORED = {".gitignore": ".venv\nnode_modules\n__pycache__\n"}
FUNCTION = {"type": "python", "function": "bot:reply"}


@pytest.fixture(autouse=True)
def _offline(project, tmp_path):
    project.env |= offline_installers(tmp_path / "installers")


def python_project(agent=FUNCTION, **settings):
    return {**IGNORED, **config(agent=agent, **settings), "bot.py": PYTHON_BOT, "cases/a.yaml": case("a")}


def pyproject(release, more=""):
    return f"""
    [project]
    name = "shop"
    version = "1.0"
    requires-python = ">=3.11"
    dependencies = ["greeter=={release}.0"]
    {more}
    """


def run_untouched(project, *environments):
    """Runs gate, and checks that the working tree and these environments are as they were."""
    before = contents(project.path, *environments)
    result = project.run("--base", "main")
    assert contents(project.path, *environments) == before
    return result


def assert_regressed(result, *, built):
    assert (result.code, result.cases["a"]["change"]) == (1, "regressed"), result
    assert (BUILDING in result.stdout) == built, result


@pytest.mark.parametrize(
    ("agent", "setup"),
    [
        (FUNCTION, None),
        (FUNCTION, "pip install -r requirements.txt"),
        (FUNCTION, "uv pip install --system --no-index -r requirements.txt"),
        ({"type": "command", "command": "python bot.py"}, "python -c 'import greeter'"),
    ],
    ids=["built by gate", "pip in a setup", "uv --system in a setup", "a setup that installs nothing"],
)
def test_a_library_bump_is_compared_with_the_old_library(project, tmp_path, agent, setup):
    baseline = {"baseline": {"setup": setup}} if setup else {}
    project.commit({**python_project(agent, **baseline), "requirements.txt": "greeter==1.0"})
    project.pull_request({"requirements.txt": "greeter==2.0"})
    venv = make_venv(project, tmp_path / "active", "greeter==2.0", activate=True)
    assert_regressed(run_untouched(project, venv), built="install" not in (setup or ""))


def test_a_setup_may_make_its_own_venv(project):
    setup = "uv venv .venv && uv pip install --no-index -r requirements.txt"
    project.commit({**python_project(baseline={"setup": setup}), "requirements.txt": "greeter==1.0"})
    project.pull_request({"requirements.txt": "greeter==2.0"})
    make_venv(project, ".venv", "greeter==2.0")
    assert_regressed(run_untouched(project), built=False)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"pyproject.toml": pyproject(1)}, {"pyproject.toml": pyproject(2)}),
        ({"requirements.txt": "-r deps/lib.txt", "deps/lib.txt": "greeter==1.0"}, {"deps/lib.txt": "greeter==2.0"}),
        ({"requirements/prod.txt": "greeter==1.0"}, {"requirements/prod.txt": "greeter==2.0"}),
        ({"server/requirements.txt": "greeter==1.0"}, {"server/requirements.txt": "greeter==2.0"}),
        ({"requirements.txt": "greeter==1.0".encode("utf-16")}, {"requirements.txt": "greeter>1".encode("utf-16")}),
        (
            {"pyproject.toml": '[project]\nname="a"\noptional-dependencies={on=["greeter==1"], off=["absent"]}'},
            {"pyproject.toml": '[project]\nname="a"\noptional-dependencies={on=["greeter==2"], off=["absent"]}'},
        ),
        (
            {"setup.py": "NEEDS = ['greeter==1.0']\nsetup(install_requires=NEEDS)"},
            {"setup.py": "NEEDS = ['greeter==2.0']\nsetup(install_requires=NEEDS)"},
        ),
    ],
    ids=["pyproject", "included", "folder", "found by what is installed", "from PowerShell", "extra", "setup.py"],
)
def test_finds_the_dependencies_wherever_they_are_listed(project, old, new):
    project.commit(python_project() | old)
    project.pull_request(new)
    shell(project, "uv venv -q && uv pip install -q greeter==2.0")
    assert_regressed(run_untouched(project), built=True)


@pytest.mark.parametrize("python", ["{venv}/bin/python", "python3"])
def test_a_named_interpreter_is_replaced_too(project, tmp_path, python):
    venv = tmp_path / "elsewhere"
    agent = FUNCTION | {"python": python.format(venv=venv)}
    project.commit({**python_project(agent), "requirements.txt": "greeter==1.0"})
    project.pull_request({"requirements.txt": "greeter==2.0"})
    shell(project, f"uv venv -q {venv} && uv pip install -q --python {venv} greeter==2.0")
    project.env["PATH"] = f"{venv}/bin:{shell(project, 'echo $PATH').strip()}"
    assert_regressed(run_untouched(project, venv), built=True)


def uv_project(release, word="greeter.WORD"):
    build = '[project.scripts]\n    bot = "shop:main"\n    [build-system]\n    requires = ["uv_build"]'
    return {
        "pyproject.toml": pyproject(release, f'{build}\n    build-backend = "uv_build"'),
        "src/shop/__init__.py": PYTHON_BOT.replace("greeter.WORD", word),
    }


@pytest.mark.parametrize("command", ["uv run bot", ".venv/bin/bot"])
@pytest.mark.parametrize("change", ["code", "library"])
def test_a_uv_project_keeps_its_own_venv(project, command, change):
    project.write(python_project({"type": "command", "command": command}) | uv_project(1))
    shell(project, "uv sync -q")
    project.commit()
    project.pull_request(uv_project(2) if change == "library" else uv_project(1, "'no'"))
    shell(project, "uv sync -q")
    project.commit()
    assert_regressed(run_untouched(project), built=change == "library")


def test_a_start_command_that_installs_leaves_the_users_environment_alone(project, tmp_path):
    agent = {"type": "command", "command": "uv pip install -q --no-index -r pins && python bot.py"}
    project.commit({**python_project(agent), "pins": "greeter==1.0"})
    project.pull_request({"pins": "greeter==2.0"})
    venv = make_venv(project, tmp_path / "active", "greeter==2.0", activate=True)
    assert_regressed(run_untouched(project, venv), built=False)


def test_a_local_package_that_was_installed_as_a_copy(project):
    project.commit(python_project() | {"bot.py": "from shop import reply"})
    project.commit({f"libs/shop/{name}": content for name, content in uv_project(1).items()})
    project.pull_request({f"libs/shop/{name}": content for name, content in uv_project(1, "'no'").items()})
    make_venv(project, ".venv", "./libs/shop")
    assert_regressed(run_untouched(project), built=False)


@pytest.mark.parametrize(
    ("settings", "module", "file", "built"),
    [
        ('module-name = "acme.shop"', "acme.shop", "src/acme/shop/__init__.py", False),
        ('module-root = "python"', "shop", "python/shop/__init__.py", True),
    ],
    ids=["a namespace package", "neither flat nor src"],
)
def test_main_never_runs_the_installed_copy_of_the_drafts_code(project, settings, module, file, built):
    manifest = uv_project(1)["pyproject.toml"] + f"[tool.uv.build-backend]\n    {settings}\n"
    files = {"bot.py": f"from {module} import reply", "pyproject.toml": manifest, file: PYTHON_BOT}
    project.commit(python_project() | files)
    project.pull_request({file: PYTHON_BOT.replace("greeter.WORD", "'no'")})
    shell(project, "uv venv -q && uv pip install -q .")
    assert_regressed(run_untouched(project), built=built)


def test_a_command_whose_function_was_renamed(project):
    project.commit(python_project({"type": "command", "command": ".venv/bin/bot"}) | uv_project(1))
    files = uv_project(1, "'no'").items()
    project.pull_request({name: text.replace("main(", "cli(").replace(":main", ":cli") for name, text in files})
    shell(project, "uv venv -q && uv pip install -q -e .")
    assert_regressed(run_untouched(project), built=True)


def test_a_dependency_that_another_package_of_the_repository_drops(project):
    library = {f"libs/shop/{name}": text for name, text in uv_project(1).items()}
    bot = "from importlib.util import find_spec\ndef reply(request): return 'ok' if find_spec('greeter') else 'no'"
    project.commit(python_project() | library | {"bot.py": bot})
    project.pull_request({"libs/shop/pyproject.toml": uv_project(1)["pyproject.toml"].replace('"greeter==1.0"', "")})
    shell(project, "uv venv -q && uv pip install -q -e libs/shop")
    assert_regressed(run_untouched(project), built=True)


@pytest.mark.parametrize("file", ["requirements.txt", "requirements/prod.txt"])
def test_a_move_from_pip_to_uv(project, file):
    project.commit(python_project() | {file: "greeter==1.0"})
    project.pull_request({"pyproject.toml": pyproject(2)})
    shell(project, f"git rm -q {file} && uv sync -q")
    assert_regressed(run_untouched(project), built=True)


def test_a_program_that_main_does_not_list_runs_with_mains_packages(project, tmp_path):
    project.commit(
        python_project({"type": "command", "command": "serve bot.py"}) | {"requirements.txt": "greeter==1.0"}
    )
    project.pull_request({"requirements.txt": "greeter==2.0"})
    venv = make_venv(project, tmp_path / "active", "greeter==2.0", "linter==1.0", activate=True)
    server = venv / "bin/serve"
    server.write_text(
        f"#!{venv}/bin/python\nimport linter, runpy, sys\nrunpy.run_path(sys.argv[1], run_name='__main__')"
    )
    server.chmod(0o755)
    assert_regressed(run_untouched(project, venv), built=True)


@pytest.mark.parametrize("file", ["requirements.txt", "uv.lock"])
def test_warns_of_a_bump_that_was_never_installed(project, file):
    project.write(python_project() | {"pyproject.toml": pyproject(1).replace("==1.0", "")})
    pin = "echo greeter=={}.0 > requirements.txt" if file == "requirements.txt" else "uv lock -q -P greeter=={}.0"
    shell(project, f"uv venv -q && uv pip install -q greeter==1.0 && {pin.format(1)}")
    project.commit()
    project.pull_request({})
    shell(project, pin.format(2))
    result = run_untouched(project)
    assert "asks for greeter==2.0, but the draft ran with main's version" in result.run["warnings"][0], result


def test_a_venv_that_the_command_does_not_use_is_not_asked(project, tmp_path):
    agent = {"type": "command", "command": "python bot.py"}
    project.commit(python_project(agent) | {"requirements/prod.txt": "greeter==1.0"})
    project.pull_request({"requirements/prod.txt": "greeter==2.0"})
    shell(project, "uv venv -q")
    venv = make_venv(project, tmp_path / "active", "greeter==2.0", activate=True)
    assert_regressed(run_untouched(project, venv), built=True)


def test_the_drafts_packages_on_pythonpath_do_not_hide_mains(project, tmp_path):
    project.commit(python_project() | {"requirements.txt": "greeter==1.0"})
    project.pull_request({"requirements.txt": "greeter==2.0"})
    shell(project, f"uv venv -q && uv pip install -q --target {tmp_path}/target greeter==2.0")
    project.env["PYTHONPATH"] = f"{tmp_path}/target"
    assert_regressed(run_untouched(project, tmp_path / "target"), built=True)


UNINSTALLABLE = {
    "pyproject.toml": '[project]\nname = "a"\nversion = "1"\ndependencies = ["Absent >= 1", "gone"]\n',
    "requirements.txt": "absent==1\ngone",
    "requirements-docs.txt": "unused==1",
    "uv.lock": '[[package]]\nname = "a"\nversion = "1"\nsource = {editable = "."}',
    "setup.py": "setup(version='1', install_requires=['absent'])",
    "website/package.json": '{"dependencies": {"left-pad": "1"}}',
    "website/node_modules/left-pad/index.js": "",
    "tools/requirements.txt": "pytest>=1",
}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("pyproject.toml", "[project]", "# a comment\n[tool.ruff]\nline-length = 90\n[project]"),
        ("pyproject.toml", 'version = "1"', 'version = "2"'),
        ("pyproject.toml", '"Absent >= 1", "gone"', '"gone", "absent>=1"'),
        ("requirements.txt", "absent==1", "absent==1  # pinned for now\n"),
        ("requirements-docs.txt", "1", "2"),
        ("uv.lock", '"1"', '"2"'),
        ("setup.py", "'1'", "'2'"),
        ("website/package.json", '"1"', '"2"'),
        ("tools/requirements.txt", "1", "2"),
    ],
)
def test_what_is_no_difference_keeps_the_baseline(project, name, old, new):
    project.commit(in_repo(suite("a", "known"), {"a": "ok"}) | IGNORED | UNINSTALLABLE)
    project.pull_request({name: UNINSTALLABLE[name].replace(old, new)})
    result = project.run("--base", "main")
    assert (result.code, result.cases["known"]["change"], result.run["warnings"]) == (0, "still_failing", []), result
    assert BUILDING not in result.stdout


@pytest.mark.parametrize("policy", [{}, {"min_pass_rate": 0.1}, {"max_errors": 5}])
@pytest.mark.parametrize(
    ("file", "cause"), [("requirements.txt", "could not be built"), ("environment.yml", "cannot install from it")]
)
def test_without_a_baseline_only_a_clean_run_passes(project, policy, file, cause):
    project.commit(in_repo(suite("a", "b"), {"a": "ok", "b": "ok"}, policy=policy) | IGNORED | {file: "absent==1"})
    project.pull_request({file: "absent==2"})
    shell(project, "uv venv -q")
    clean = project.run("--base", "main")
    assert clean.code == 0, clean
    assert cause in clean.run["warnings"][0]
    project.commit({"agent/answers.txt": '{"a": "ok"}'})
    failing = project.run("--base", "main")
    assert failing.code == 3, failing
    assert cause in failing.run["reasons"][-1]
    assert "`baseline.setup`" in failing.run["reasons"][-1]


def node_project(command="node bot.js", **manifest):
    files = {**IGNORED, **config(agent={"type": "command", "command": command}), "cases/a.yaml": case("a")}
    return files | {"bot.js": NODE_BOT, "package.json": json.dumps({"name": "shop", "version": "1.0.0", **manifest})}


@needs_npm
@pytest.mark.parametrize("baseline", [{}, {"setup": "mkdir -p node_modules/.cache"}], ids=["no setup", "a cache"])
def test_an_npm_library_bump(project, baseline):
    agent = {"type": "command", "command": "node bot.js"}
    project.write(node_project() | config(agent=agent, baseline=baseline) | tarballs())
    shell(project, "npm install ./vendor/greeter-1.tgz")
    project.commit()
    project.pull_request({})
    shell(project, "npm install ./vendor/greeter-2.tgz")
    assert_regressed(run_untouched(project), built=True)


@needs_npm
def test_warns_of_an_npm_bump_that_was_never_installed(project):
    project.write(node_project() | config(agent={"type": "command", "command": "node bot.js"}) | tarballs())
    shell(project, "npm install ./vendor/greeter-1.tgz")
    project.commit()
    project.pull_request({})
    shell(project, "npm install --package-lock-only ./vendor/greeter-2.tgz")
    assert "both sides ran with the same version of greeter" in run_untouched(project).run["warnings"][0]


@needs_npm
def test_an_npm_workspace_package_is_mains_own(project):
    script = "echo $PWD > node_modules/last-start && node apps/bot/bot.js"
    files = node_project(script, workspaces=["packages/*", "apps/*"]) | {
        "apps/bot/bot.js": NODE_BOT,
        "apps/bot/package.json": '{"name": "bot", "dependencies": {"greeter": "*"}}',
        "packages/greeter/package.json": '{"name": "greeter", "version": "1.0.0"}',
        "packages/greeter/index.js": "module.exports = 'ok';",
    }
    shell(project.write(files), "npm install")
    project.commit()
    project.pull_request({"packages/greeter/index.js": "module.exports = 'no';"})
    shell(project, "npm version 1.1.0 --no-git-tag-version --workspace greeter --include-workspace-root")
    shell(project, "echo $PWD > node_modules/last-start")
    assert_regressed(run_untouched(project), built=False)


@needs_npm
def test_an_npm_script_leads_to_the_agents_project(project):
    files = node_project("npm start", scripts={"start": "node server/bot.js"})
    files |= config(agent={"type": "command", "command": "npm start"}, watch=["cases/**"])
    project.write(files | tarballs() | {"server/bot.js": NODE_BOT, "server/package.json": "{}"})
    shell(project, "npm install ../vendor/greeter-1.tgz", "server")
    project.commit()
    project.pull_request({})
    shell(project, "npm install ../vendor/greeter-2.tgz", "server")
    assert_regressed(run_untouched(project), built=True)


def test_a_workspace_member_that_nothing_links_to_keeps_its_packages(project):
    """pnpm lays a workspace out like this. The command finds the member by itself, as `pnpm --filter` does."""
    command = "cat app*/*/node_modules/greeter/*.json"
    files = node_project(f'read request; grep -q good app*/*/prompt && {command} || echo \'{{"reply": "no"}}\'')
    member = {"package.json": "{}", "prompt": "good", "node_modules/greeter/reply.json": '{"reply": "ok"}\n'}
    files |= {f"apps/bot/{name}": text for name, text in member.items()}
    project.commit(files | {"pnpm-workspace.yaml": "packages: [apps/*]"})
    project.pull_request({"apps/bot/prompt": "bad"})
    assert_regressed(run_untouched(project), built=False)
