"""Reads gate.yaml with gate's own table of adapters, which `config` cannot import."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from gate.agents.registry import AGENT_TYPES
from gate.config.loader import Config, ReadEnvFiles, build_config
from gate.config.text_file import read_text
from gate.core.secrets import Redactor


def load_config(path: Path, env: Mapping[str, str], redactor: Redactor, judge_model: str | None = None) -> Config:
    """Reads the file and its `env_file`, and adds the secrets in them to `redactor`."""
    file = os.path.relpath(path)
    warnings: list[str] = []

    def read_env_files(names: list[str]) -> Iterator[tuple[str, str]]:
        for name in names:
            if (found := path.parent / os.path.expanduser(name)).exists():
                yield name, read_text(found, name)
            elif not env.get("CI"):  # there, such a file is usually absent
                warnings.append(f'`env_file` names "{name}", which does not exist')

    text = read_text(path, file, warnings.append)
    config = parse_config(text, path, file, env, redactor, judge_model, read_env_files)
    return replace(config, warnings=tuple(warnings))


def parse_config(
    text: str,
    path: Path,
    file: str,
    env: Mapping[str, str],
    redactor: Redactor,
    judge_model: str | None = None,
    read_env_files: ReadEnvFiles = lambda names: (),
) -> Config:
    """Like `load_config`, for a text that is not on disk at `path`. Messages call it `file`."""
    return build_config(text, path, file, env, redactor, AGENT_TYPES, read_env_files, judge_model)
