"""Helpers for URLs."""

import re


def origin(url: str) -> str:
    """The scheme, host and port. Messages show only this part of a URL, because the rest may hold a secret."""
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{re.split('[/?#]', rest)[0].rpartition('@')[2]}"
