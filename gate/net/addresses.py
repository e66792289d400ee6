"""Helpers for URLs and ports."""

import asyncio
import re
import socket
from urllib.parse import parse_qsl, urlencode, urlsplit

from gate.core.secret_values import secrets_in_address


def origin(url: str) -> str:
    """The scheme, host and port. Messages show only this part of a URL, because the rest may hold a secret."""
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{re.split('[/?#]', rest)[0].rpartition('@')[2]}"


def without_login(url: str) -> str:
    """The URL without a user, a password or a query."""
    return origin(url) + urlsplit(url).path


def without_secrets(url: str) -> str:
    """The URL without a user, a password, or the parameters of its query that hold a secret."""
    secrets = set(secrets_in_address(url))
    query = urlencode([pair for pair in parse_qsl(urlsplit(url).query) if pair[1] not in secrets])
    return without_login(url) + (query and f"?{query}")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


async def is_listening(address: str) -> bool:
    try:
        url = urlsplit(address)
        _, writer = await asyncio.open_connection(url.hostname, url.port or (443 if url.scheme == "https" else 80))
    except (OSError, ValueError):
        return False
    writer.close()
    return True
