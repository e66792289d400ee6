"""Reads gate.yaml with gate's own table of adapters, which `config` cannot import."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from gate.agents.registry import AGENT_TYPES
from gate.config.loader import Config, build_config
from gate.config.text_file import read_text
from gate.core.secrets import Redactor


def load_config(path: Path, env: Mapping[str, str], redactor: Redactor, judge_model: str | None = None) -> Config:
    """Reads the file, and adds the secrets in it to `redactor`."""
    file = os.path.relpath(path)
    warnings: list[str] = []
    config = parse_config(read_text(path, file, warnings.append), path, file, env, redactor, judge_model)
    return replace(config, warnings=tuple(warnings))


def parse_config(
    text: str, path: Path, file: str, env: Mapping[str, str], redactor: Redactor, judge_model: str | None = None
) -> Config:
    """Like `load_config`, for a text that is not on disk at `path`. Messages call it `file`."""
    return build_config(text, path, file, env, redactor, AGENT_TYPES, judge_model)
