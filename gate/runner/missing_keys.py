"""Lets a run go on without its model key, as a fork's must, for as long as main's recordings answer every call."""

from collections.abc import Collection, Mapping

from gate.config.env_files import is_env_file, variables_in
from gate.core.errors import InputError, Problem
from gate.core.recording import STAND_IN_KEY
from gate.core.request import RunRequest
from gate.core.secret_values import is_secret_name
from gate.core.text import count, one_line, some_of
from gate.runner.conclusion import Ending
from gate.runner.prepare import RunSetup, prepare
from gate.runner.project import Project
from gate.runner.replay_rules import may_be_replayed

_REMEDY = "export it, or map it under `env:` in the workflow (forks and Dependabot get no secrets)"


def prepare_with_or_without_keys(project: Project, request: RunRequest) -> RunSetup:
    """Like `prepare`. But where only a model key is missing and there are recordings, a stand-in takes its place."""
    problems: list[Problem] = []
    while True:
        try:
            setup = prepare(project, request)
            break
        except InputError as error:
            unset = {problem.variable for problem in error.problems}
            if unset & _names(problems) or not all(map(is_secret_name, unset)):
                raise InputError(*(problems or error.problems)) from error
            problems += error.problems
            _use_stand_ins(project, request, unset)
    holders = _key_variables(setup)
    is_for_a_model = all(name.endswith("API_KEY") or any(name in it for it in holders) for name in _names(problems))
    is_replayable = holders or (setup.plan.rules.partial and not setup.cases)  # a shard may have nothing to play
    if problems and not (is_replayable and is_for_a_model and not setup.load_cases):
        raise InputError(*problems)
    # An agent behind the proxy may read its key from the environment, with no word of it in gate.yaml.
    if unnamed := {name for names in holders if not _is_any_set(project, names) for name in names}:
        problems += (Problem(f"the variable {name} is not set", _REMEDY, variable=name) for name in sorted(unnamed))
        if setup.load_cases:
            raise InputError(*problems)
        _use_stand_ins(project, request, unnamed)
        setup = prepare(project, request)
    if problems:
        setup.missing_keys, setup.old_cases, setup.plan.old_versions = problems, {}, []
        setup.plan.run.warnings = project.warnings = list(dict.fromkeys(project.warnings))  # each `prepare` added them
    return setup


def stop_for_lack_of_keys(setup: RunSetup, ending: Ending, differences: Mapping[str, str]) -> None:
    """Call this after the replays. Raises InputError if main turned out to follow none of its recordings."""
    subjects = setup.plan.subjects
    left = {it.id: f'"{one_line(setup.cases[it.id].name, 60)}"' for it in subjects if not it.same_as_main}
    if not left:
        return
    if not any(setup.history.has_recordings(subject.id) for subject in subjects):
        raise InputError(*setup.missing_keys)
    if first := next((case_id for case_id in left if differences.get(case_id)), None):
        ending.warnings.append(f"{left[first]} differs from main's recording: {differences[first]}")
    names = sorted(_names(setup.missing_keys))
    ending.stopped = (
        f"{' and '.join(names)} {'is' if len(names) == 1 else 'are'} not set, and {count(len(left), 'case')} could not"
        f" be shown to be the same as on main: {some_of(list(left.values()))}; run again with the secret (forks"
        " and Dependabot get none, so a maintainer has to push this commit to a branch of the repository)"
    )


def _names(problems: Collection[Problem]) -> set[str]:
    return {problem.variable for problem in problems}


def _use_stand_ins(project: Project, request: RunRequest, names: Collection[str]) -> None:
    project.read_configs_again(request, {**project.env, **dict.fromkeys(names, STAND_IN_KEY)})


def _key_variables(setup: RunSetup) -> set[tuple[str, ...]]:
    """For each key that main sent in its recordings, the variables that held it. Empty if there is no recording."""
    subjects = filter(may_be_replayed, setup.plan.subjects) if setup.plan.replays_pending else ()
    recordings = (trial for subject in subjects for trial in setup.history.recordings(subject.id))
    return {tuple(call.key_variables) for trial in recordings for call in trial.recording}


def _is_any_set(project: Project, names: Collection[str]) -> bool:
    """Whether the agent finds one of these variables, in its environment or in a `.env*` file that it may read."""
    env = project.config.env
    if not names or any(env.get(name, "").strip() for name in names):
        return True
    folders = [*project.agent_context().own_folders(), *project.config.path.parents]
    files = (file for folder in folders for file in folder.glob(".env*") if is_env_file(file))
    settings = [project.config.draft.value.env, *(variables_in(file, env) for file in files)]
    return any(variables.get(name) for variables in settings for name in names)
