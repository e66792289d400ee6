"""Langfuse's address and keys, from the environment variables that its SDK reads."""

import base64
import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from gate.config.langfuse import CloudPlan
from gate.core.codec import digest
from gate.core.errors import refuse

KEYS = ("LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY")
_CLOUD = "https://cloud.langfuse.com"
_TIMEOUT = 10.0


@dataclass(frozen=True, slots=True)
class Credentials:
    url: str
    public_key: str
    secret_key: str = field(repr=False)
    timeout: float = _TIMEOUT

    @property
    def token(self) -> str:
        return base64.b64encode(f"{self.public_key}:{self.secret_key}".encode()).decode()

    @property
    def is_cloud(self) -> bool:
        return f".{urlsplit(self.url).hostname}".endswith(".cloud.langfuse.com")

    @property
    def likely_plan(self) -> CloudPlan:
        return "hobby" if self.is_cloud else "unlimited"

    @property
    def fingerprint(self) -> str:
        return digest([self.url, self.public_key])


def switched_on(env: Mapping[str, str]) -> bool:
    """Whether the user wants Langfuse. One key is enough, so that a missing second key is reported as an error."""
    enabled = env.get("LANGFUSE_TRACING_ENABLED", "").strip().lower() != "false"
    return enabled and any(env.get(name, "").strip() for name in KEYS)


def read_credentials(env: Mapping[str, str]) -> Credentials:
    """Raises InputError if a key is missing or the address is invalid."""
    keys = [env.get(name, "").strip() for name in KEYS]
    if unset := [name for name, key in zip(KEYS, keys, strict=True) if not key]:
        cause = f"{' and '.join(unset)} {'is' if len(unset) == 1 else 'are'} not set"
        raise refuse(cause, "export both keys, or map them under `env:` in the workflow (forks get no secrets)")
    if not all(key.isascii() and key.isprintable() for key in keys):
        raise refuse("a Langfuse key holds a character that no key has", "copy it again from the project's settings")
    name = next((name for name in ("LANGFUSE_BASE_URL", "LANGFUSE_HOST") if env.get(name, "").strip()), None)
    return Credentials(_address(name, env[name]) if name else _CLOUD, keys[0], keys[1], _timeout(env))


def _address(name: str, given: str) -> str:
    with contextlib.suppress(ValueError):
        parts = urlsplit(given.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in parts.netloc:
            # Drop any password from the address: the keys authenticate us, and it would appear in every link.
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    raise refuse(f"{name} is not an address", f"write it like {_CLOUD}")


def _timeout(env: Mapping[str, str]) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (seconds := float(env.get("LANGFUSE_TIMEOUT") or _TIMEOUT)) < math.inf:
            return seconds
    raise refuse("LANGFUSE_TIMEOUT is not a number of seconds", "correct it, or unset it")
