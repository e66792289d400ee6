"""gate.run, gate.run_async and gate.load_cases, as a program would call them."""

import asyncio
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import gate
from tests.support.bots import answers, case, config, in_repo, served, suite
from tests.support.github import FILES, TOKEN, GitHub, Job
from tests.support.langfuse import Langfuse
from tests.support.project import clean_env
from tests.support.server import unused_url

REPORTS = {"run.json", "plan.json", "trials.jsonl", "junit.xml", "comment.md", "report.html"}


@pytest.fixture
def shop(project):
    """A pull request that breaks one of two cases."""
    project.commit(in_repo(suite("hours", case("refund", tags=["money"])), {"hours": "ok", "refund": "ok"}))
    project.pull_request(answers(hours="ok", refund="no"))
    with project.entered():
        yield project


@pytest.fixture
def stuck(project, serve):
    """An agent that answers the first of two cases. The event is set once it has the second and does not answer."""
    reached, released = threading.Event(), threading.Event()

    def respond(asked):
        if asked.json["message"] == "second" and not reached.is_set():
            reached.set()
            released.wait(60)
        return {"reply": "ok"}

    project.write({**served(serve(respond).url, limits={"concurrency": 1}), "cases/all.yaml": suite("first", "second")})
    with project.entered():
        yield reached
    released.set()


def changes(run):
    return [(case.name, case.outcome, case.change) for case in run.cases]


def test_a_run_gives_the_verdict_and_the_files_of_the_command(shop, capfd):
    run = gate.run("gate.yaml", base="main")
    assert (run.verdict, run.exit_code, run.reasons) == ("block", 1, ["1 case regressed"])
    assert changes(run) == [("hours", "passed", "unchanged"), ("refund", "failed", "regressed")]
    assert run.folder == shop.path / ".gate" / "runs" / run.id
    assert {file.name for file in run.folder.iterdir()} == {*REPORTS, "agent-draft.log", "agent-baseline.log"}
    assert capfd.readouterr() == ("", "")

    shutil.rmtree(shop.path / ".gate" / "history")
    by_command, stored = shop.run("--base", "main").run, json.loads((run.folder / "run.json").read_text())
    assert stored.keys() == by_command.keys()
    assert all(stored[key] == by_command[key] for key in ("verdict", "reasons", "totals", "selection", "replay"))


@pytest.mark.parametrize(
    ("options", "played", "exit_code"),
    [
        ({"cases": "hours"}, ["hours"], 0),
        ({"cases": ["cases/all.yaml::refund"]}, ["refund"], 1),
        ({"tags": "money"}, ["refund"], 1),
        ({"tags": [], "cases": None, "out": None, "report_only": True}, ["hours", "refund"], 0),
        ({"base": "main", "accept": True}, ["hours", "refund"], 0),
        ({"base": "HEAD"}, [], 0),
        ({"base": "HEAD", "all": True}, ["hours", "refund"], 0),
        ({"shard": "2/2"}, ["refund"], 0),
    ],
)
def test_the_options_are_those_of_the_command(shop, options, played, exit_code):
    run = gate.run(**options)
    assert ([case.name for case in run.cases], run.exit_code) == (played, exit_code)


def test_paths_may_be_path_objects(shop, tmp_path):
    run = gate.run(shop.path, cases=shop.path / "cases", out=tmp_path / "out", repeat=3)
    assert run.folder == tmp_path / "out"
    assert [len(case.draft) for case in run.cases] == [3, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"config": "other.yaml"}, "other.yaml: there is no such config file"),
        ({"cases": ["horus"]}, 'did you mean "hours"?'),
        ({"cases": []}, "cases is empty"),
        ({"repeat": 0}, "repeat cannot be 0"),
        ({"repeat": "3"}, "repeat cannot be '3'"),
        ({"shard": "3/2"}, 'cannot be "3/2"'),
        ({"resume": True}, "needs the run's folder"),
        ({"local": True, "target": "staging"}, "different targets"),
    ],
)
def test_bad_input_raises_and_plays_nothing(shop, options, message):
    with pytest.raises(gate.InputError) as raised:
        gate.run(**options)
    assert message in str(raised.value)
    assert not (shop.path / ".gate").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bsae": "main"}, "unknown option 'bsae'"),
        ({"report_only": "false"}, "report_only must be True or False, not 'false'"),
        ({"base": 1}, "base must be text, not 1"),
    ],
)
def test_a_misspelt_or_mistyped_option_is_a_type_error(shop, options, message):
    with pytest.raises(TypeError, match=message):
        gate.run(**options)


def test_a_run_leaves_the_callers_random_numbers_alone(shop):
    before = random.getstate()
    assert gate.run().verdict == "block"
    assert random.getstate() == before


def test_an_error_names_its_place_and_holds_no_secret(project):
    project.write({**served("http://127.0.0.1:1", limits={"timeout": "${SHOP_KEY}"}), "cases/all.yaml": suite("a")})
    with project.entered({"SHOP_KEY": "sk-very-secret"}), pytest.raises(gate.InputError) as raised:
        gate.run()
    (problem,) = raised.value.problems
    assert (problem.file, problem.line, problem.cause) == ("gate.yaml", 5, '"timeout" cannot be "***"')
    assert "sk-very-secret" not in repr((raised.value, raised.value.__cause__, raised.value.__context__))


def test_could_not_tell_is_a_verdict_and_no_exception(project):
    project.commit({**served(unused_url()), "cases/all.yaml": suite("a")})
    with project.entered():
        down, no_base = gate.run(), gate.run(base="missing")
    assert [(run.verdict, run.exit_code) for run in (down, no_base)] == [("error", 3)] * 2
    assert "cannot be fetched" in no_base.reasons[0]
    assert (no_base.folder / "junit.xml").exists()


def test_runs_in_several_threads_keep_their_own_environments(project):
    agent = "import os\ndef reply(request): return os.environ['WORD']"
    project.write(in_repo(suite("a"), {}) | {"agent/bot.py": agent})
    with ThreadPoolExecutor() as threads:
        runs = threads.map(lambda word: gate.run(project.path, env=clean_env({"WORD": word})), ["ok", "no", "ok"])
        assert [run.verdict for run in runs] == ["pass", "block", "pass"]


def test_both_work_under_a_running_loop_and_run_async_does_not_block_it(project):
    async def answer(reader, writer):
        await reader.readuntil(b"}}")
        writer.write(b'HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 15\r\n\r\n{"reply": "ok"}')
        writer.close()

    async def main():
        async with await asyncio.start_server(answer, "127.0.0.1") as server:
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            project.write({**served(url, limits={"timeout": 20}), "cases/all.yaml": suite("a")})
            on_this_loop = await gate.run_async()
        project.write(in_repo(suite("a"), {"a": "ok"}))
        return on_this_loop, gate.run()

    with project.entered():
        assert [run.verdict for run in asyncio.run(main())] == ["pass", "pass"]


def test_cancelling_stores_the_run_so_that_it_can_be_resumed(stuck, tmp_path):
    async def main():
        running = asyncio.create_task(gate.run_async(out=tmp_path / "out"))
        await asyncio.to_thread(stuck.wait, 60)
        running.cancel()
        await running

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    stored = json.loads((tmp_path / "out" / "run.json").read_text())
    assert (stored["status"], stored["totals"]["passed"]) == ("interrupted", 1)
    resumed = gate.run(out=tmp_path / "out", resume=True)
    assert (resumed.verdict, resumed.id, resumed.totals.trials) == ("pass", stored["id"], 2)


def test_cancelling_waits_for_the_agents_processes_and_logs_nothing(project, caplog):
    agent = "import os, time\ndef reply(request):\n    open(f'{os.getpid()}.pid', 'w').close()\n    time.sleep(60)"
    settings = config(agent={"type": "python", "function": "bot:reply"}, limits={"concurrency": 4})
    project.write({**settings, "bot.py": agent, "cases/all.yaml": suite(*"abcd")})

    async def main():
        running = asyncio.create_task(gate.run_async())
        while len(list(project.path.glob("*.pid"))) < 4 and not running.done():
            await asyncio.sleep(0.01)
        running.cancel()
        await running

    with project.entered(), pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    for file in project.path.glob("*.pid"):
        with pytest.raises(ProcessLookupError):
            os.kill(int(file.stem), 0)
    assert caplog.messages == []


def test_ctrl_c_reaches_the_callers_own_handler_and_leaves_the_reports(stuck, tmp_path):
    handlers = []

    def press():
        stuck.wait(60)
        handlers.extend(signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM))
        os.kill(os.getpid(), signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Thread(target=press).start()
        with pytest.raises(KeyboardInterrupt):
            gate.run(out=tmp_path / "out")
    finally:
        signal.signal(signal.SIGINT, before)
    assert handlers == [signal.default_int_handler, signal.getsignal(signal.SIGTERM)]
    assert {file.name for file in (tmp_path / "out").iterdir()} >= REPORTS
    assert json.loads((tmp_path / "out" / "run.json").read_text())["status"] == "interrupted"


def test_github_and_langfuse_hear_of_the_run_and_nothing_is_printed(project, serve, capfd):
    project.commit(FILES)
    github, langfuse = GitHub(serve), Langfuse(serve)
    job = Job(project, github)
    job.pull_request({"prompt.txt": "changed"})
    with job.workspace.entered(job.environment() | {"GITHUB_TOKEN": TOKEN} | langfuse.env):
        run = gate.run()
    assert run.context.base_sha == project.git("rev-parse", "main")
    assert run.tracing.traces_accepted == run.totals.trials > 0
    assert len(github.comments) == 1
    assert capfd.readouterr() == ("", "")


def test_cases_load_without_a_config_and_with_one(shop):
    assert [case.id for case in gate.load_cases()] == ["cases/all.yaml::hours", "cases/all.yaml::refund"]
    assert [case.name for case in gate.load_cases(tags=["money"])] == ["refund"]
    shop.write({"gate.yaml": None, "more.yaml": case("off", enabled=False), "bad.yaml": "name: x\nturn: []"})
    (loaded,) = gate.load_cases("more.yaml")
    assert (loaded.enabled, loaded.turns[0].user, loaded.turns[0].checks[0].value) == (False, "off", ["ok"])
    with pytest.raises(gate.InputError, match=r'bad\.yaml:2:1: unknown key "turn"'):
        gate.load_cases(["cases", "bad.yaml"])


def test_importing_gate_loads_no_library_and_offers_its_public_names():
    script = "import sys, gate; print(*sorted({'asyncio', 'pydantic', 'yaml'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "\n"
    assert gate.__all__ == ["CannotTell", "InputError", "load_cases", "run", "run_async"]
    assert all(name in dir(gate) and getattr(gate, name) for name in gate.__all__)
    assert not hasattr(gate, "run_request")
