"""Works out where an agent would have sent its model calls, so that the proxy forwards them to the same place."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from gate.config.env_files import is_env_file, variables_in
from gate.core.errors import refuse

_OPENAI = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
_AZURE = "AZURE_OPENAI_ENDPOINT"
ANTHROPIC = "https://api.anthropic.com"
_DEFAULTS = {
    **dict.fromkeys(_OPENAI, "https://api.openai.com/v1"),
    _AZURE: None,
    "ANTHROPIC_BASE_URL": ANTHROPIC,
    "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
}


def find_upstreams(env: Mapping[str, str], folders: Sequence[Path], further: Sequence[str]) -> dict[str, str]:
    """The address for each variable that the proxy sets. `folders` may hold `.env*` files, and the nearest is first."""
    names = dict.fromkeys([*_DEFAULTS, *further])
    given = {name: url for name in names if (url := env.get(name, "").strip() or _in_env_files(name, folders, env))}
    for name, url in given.items():
        if not url.startswith(("http://", "https://")):
            raise refuse(f"{name} is not a web address, so the model proxy cannot forward to it", "correct or unset it")
    if unset := [name for name in further if name not in given and not _DEFAULTS.get(name)]:
        raise refuse(f"`proxy.env` names {unset[0]}, which is not set", "set it under the agent's `env`")
    defaults = dict(_DEFAULTS)
    if named := next((given[name] for name in _OPENAI if name in given), None):
        defaults |= dict.fromkeys(_OPENAI, named)  # some clients read either name, and the key belongs here
    elif _AZURE in given:
        defaults |= dict.fromkeys(_OPENAI)  # several clients for Azure refuse to start if one of these is set too
    return {name: url for name in names if (url := given.get(name) or defaults.get(name))}


def _in_env_files(name: str, folders: Sequence[Path], env: Mapping[str, str]) -> str | None:
    for folder in folders:
        files = filter(is_env_file, sorted(folder.glob(".env*")))
        found = {file.name: url for file in files if (url := variables_in(file, env).get(name))}
        if usual := found.get(".env.local") or found.get(".env"):
            return usual
        if len(set(found.values())) > 1:
            cause = f"{' and '.join(found)} give {name} different values, so the proxy cannot tell which is meant"
            raise refuse(cause, "set it under the agent's `env`")
        if found:
            return found.popitem()[1]
    return None
