"""The Python API. The `gate` command goes through the same functions, with a shell that prints."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import TypedDict, Unpack

from gate.config.loader import require_config
from gate.core.case import Case
from gate.core.errors import InputError, refuse
from gate.core.request import MOST_REPEATS, RunRequest, choose_target, parse_shard, split_tags
from gate.core.run import Run
from gate.integrations.github.guard import in_github_actions
from gate.integrations.invocation import invocation_for
from gate.integrations.langfuse.listener import LangfuseListener
from gate.integrations.langfuse.promotion import PromotionListener
from gate.integrations.langfuse.source import LangfuseSource
from gate.integrations.terminal import TerminalListener
from gate.reports.shell import Shell
from gate.runner.failed_start import reporting_failure
from gate.runner.invocation import Invocation
from gate.runner.job import LoadTests, plan_run, run_job
from gate.runner.listener import Listener
from gate.runner.project import find_cases
from gate.store.runs import folder_for

PathLike = str | os.PathLike[str]


class RunOptions(TypedDict, total=False):
    """The options of `gate run`, under the names of its flags."""

    cases: PathLike | Iterable[PathLike] | None  # paths, suite names or case names
    tags: str | Iterable[str] | None
    keywords: str | Iterable[str] | None  # -k
    failed: bool
    base: str | None
    all: bool
    repeat: int
    replay: bool  # False is --no-replay
    target: str | None
    local: bool
    judge_model: str | None
    accept: bool
    promote: str | None  # a label for the draft's prompt in Langfuse
    report_only: bool
    shard: str | None  # such as "2/4"
    out: PathLike | None


@dataclass(slots=True, kw_only=True)
class FinishedRun(Run):
    """What run.json holds, and the folder of that file and the reports."""

    folder: Path


def run(
    config: PathLike | None = None,
    *,
    resume: bool = False,
    env: Mapping[str, str] | None = None,
    **options: Unpack[RunOptions],
) -> FinishedRun:
    """Play the cases as `gate run` does, write the same files, and give the run. Nothing is printed.

    `config` is a gate.yaml or its folder, by default the nearest. `env` is used in place of `os.environ`.
    The options are cases, tags, keywords, failed, base, all, repeat, replay, target, local, judge_model, accept,
    promote, report_only, shard and out.

    Bad input raises InputError. A run that could not tell is no exception: it has the verdict "error".
    On KeyboardInterrupt the run stops and writes its reports before the exception goes on.
    """
    return run_silently(_checked_request(config, options), env, resume=resume)


def run_silently(request: RunRequest, env: Mapping[str, str] | None = None, *, resume: bool = False) -> FinishedRun:
    shell = _silent_shell(env)
    future = _start_in_thread(shell, request, resume)
    try:
        return future.result()
    finally:
        shell.interrupt.request(signal.SIGINT)
        wait([future])


async def run_async(
    config: PathLike | None = None,
    *,
    resume: bool = False,
    env: Mapping[str, str] | None = None,
    **options: Unpack[RunOptions],
) -> FinishedRun:
    """As `run`, without blocking the event loop. If it is cancelled, the run stops and writes its reports first."""
    shell = _silent_shell(env)
    future = asyncio.wrap_future(_start_in_thread(shell, _checked_request(config, options), resume))
    try:
        return await asyncio.shield(future)
    finally:
        shell.interrupt.request(signal.SIGINT)
        await asyncio.wait([future])


def load_cases(
    cases: PathLike | Iterable[PathLike] | None = None,
    *,
    tags: str | Iterable[str] | None = None,
    config: PathLike | None = None,
    env: Mapping[str, str] | None = None,
) -> list[Case]:
    """Read cases as `gate list` does, those that are switched off included. Bad input raises InputError.

    `cases` are paths, suite names or case names, by default all that gate.yaml lists. Paths need no gate.yaml.
    A dataset that Langfuse does not deliver raises CannotTell.
    """
    shell = _silent_shell(env)
    with _masking_errors(shell):
        found = find_cases(_texts(cases), _texts(tags), _path(config), shell.env, shell.redactor, LangfuseSource.of)
    return shell.redactor.value(found.cases)


def make_request(config: PathLike | None, **options: Unpack[RunOptions]) -> RunRequest:
    """Check the options, and resolve their paths against the working directory."""
    repeat, out = options.get("repeat", 1), _path(options.get("out"))
    if type(repeat) is not int or not 1 <= repeat <= MOST_REPEATS:
        raise refuse(f"repeat cannot be {repeat!r}", f"give a whole number from 1 to {MOST_REPEATS}")
    return RunRequest(
        config=require_config(_path(config)),
        words=_texts(options.get("cases")),
        tags=split_tags(_texts(options.get("tags"))),
        keywords=_texts(options.get("keywords")),
        failed=bool(options.get("failed")),
        base=options.get("base"),
        all=bool(options.get("all")),
        repeat=repeat,
        replay=bool(options.get("replay", True)),
        target=choose_target(options.get("target"), bool(options.get("local"))),
        judge_model=options.get("judge_model"),
        accept=bool(options.get("accept")),
        promote=options.get("promote"),
        report_only=bool(options.get("report_only")),
        shard=parse_shard(options.get("shard")),
        out=out and out.resolve(),
    )


def default_listeners(shell: Shell, *, verbose: bool = False, estimate: bool = False) -> list[Listener]:
    """The terminal, Langfuse, and GitHub inside GitHub Actions."""
    listeners: list[Listener] = [TerminalListener(shell, verbose=verbose, estimate=estimate)]
    if not estimate:
        listeners += [LangfuseListener(shell), PromotionListener(shell)]
    if in_github_actions(shell.env):
        from gate.integrations.github.listener import GitHubListener

        listeners.append(GitHubListener(shell))
    return listeners


def run_request(request: RunRequest, invocation: Invocation, *, resume: bool = False) -> Run:
    """Run in this thread, which must have no running event loop."""
    if resume and request.out is None:
        raise refuse("--resume needs the run's folder", "give it with --out; `gate runs` lists them")
    job = partial(run_job, request, invocation, partial(_load_tests, invocation), resume=resume)
    return reporting_failure(job, request, invocation, keep_folder=resume)


def plan_request(request: RunRequest, invocation: Invocation, *, resume: bool = False) -> Run | None:
    """Only plan the run, for the listeners to show. Gives a Run only where even that could not be done."""

    def plan() -> None:
        with plan_run(request, invocation, partial(_load_tests, invocation), resume=resume):
            pass

    return reporting_failure(plan, request, invocation, keep_folder=resume)


def merge_shards(folders: Sequence[Path], request: RunRequest, config: Path | None, invocation: Invocation) -> Run:
    from gate.runner.merge import merge_job

    job = partial(merge_job, folders, request, config, invocation, partial(_load_tests, invocation))
    return reporting_failure(job, request, invocation)


def _load_tests(invocation: Invocation) -> LoadTests:
    from gate.load.job import LoadTestsInRun

    return LoadTestsInRun(invocation)


def _silent_shell(env: Mapping[str, PathLike] | None) -> Shell:
    return Shell(os.environ if env is None else {name: os.fspath(value) for name, value in env.items()})


def _check_types(options: RunOptions) -> None:
    """Unchecked, report_only="false" would count as true, and let a broken agent pass."""
    kinds = RunOptions.__annotations__
    for name, value in options.items():
        if name not in kinds:
            raise TypeError(f"unknown option {name!r}; the options are {', '.join(kinds)}")
        if kinds[name] in (bool, str | None) and not isinstance(value, kinds[name]):
            raise TypeError(f"{name} must be {'True or False' if kinds[name] is bool else 'text'}, not {value!r}")


def _checked_request(config: PathLike | None, options: RunOptions) -> RunRequest:
    _check_types(options)
    request = make_request(config, **options)
    if options.get("cases") is not None and not request.words:
        raise refuse("cases is empty, so there is nothing to play", "leave it out to choose from all the cases")
    return request


def _start_in_thread(shell: Shell, request: RunRequest, resume: bool) -> Future[FinishedRun]:
    """The caller's thread may have an event loop, and in the main thread asyncio would set a signal handler."""

    def job() -> FinishedRun:
        with _masking_errors(shell):
            done = run_request(request, invocation_for(shell, default_listeners(shell)), resume=resume)
        values = {field.name: getattr(done, field.name) for field in fields(Run)}
        return FinishedRun(**values, folder=folder_for(request, done.id))

    executor = ThreadPoolExecutor(1, thread_name_prefix="gate")
    try:
        return executor.submit(job)
    finally:
        executor.shutdown(wait=False)


@contextlib.contextmanager
def _masking_errors(shell: Shell) -> Iterator[None]:
    """An error and its causes may quote a value of gate.yaml, and the caller may well log them."""
    try:
        yield
    except InputError as error:
        error.problems = error.args = tuple(shell.redactor.value(error.problems))
        error.__cause__ = error.__context__ = None
        raise


def _texts(given: PathLike | Iterable[PathLike] | None) -> list[str]:
    return [os.fspath(given)] if isinstance(given, str | os.PathLike) else [os.fspath(item) for item in given or ()]


def _path(given: PathLike | None) -> Path | None:
    return None if given is None else Path(given)
