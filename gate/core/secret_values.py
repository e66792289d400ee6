"""Tells which names and values hold a secret."""

import contextlib
import json
import re
from collections.abc import Iterator
from urllib.parse import unquote

_SECRET_NAME = re.compile(
    r"(^|[_-])((API_?)?KEY|TOKEN|SECRET|CREDENTIALS?|AUTH|AUTHORIZATION|COOKIE|PAT)S?($|[_-])"
    r"|(PASSWORD|PASSWD|PASSPHRASE)S?($|[_-])|[_-](PASS|PWD?)$|(?-i:[a-z](Key|Token|Secret))$",
    re.I,
)
_NOT_THE_SECRET = re.compile(r"[_-](FILE|PATH|DIR|SOCK|URL|TYPE|MODE|NAME|ENABLED)$|^GIT_CONFIG_KEY_|PUBLIC", re.I)
_LOGIN = re.compile(r"://([^/\s:@]*)(?::([^/\s]*))?@")
_PARAMETER = re.compile(r"(?:^|[?&;\s])([\w-]+)=([^&#;\s]+)")  # of a query or of a connection string
_SECRET_PARAMETERS = ("sig", "signature", "x-amz-signature", "pwd", "pass", "appid")
_RANDOM = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*+[0-9])(?=[0-9]*+[A-Za-z])[A-Za-z0-9]{12,}|^[sr]k[_-]\S{8}")
_HOST = re.compile(r"://[^/?#\s]*")
# Two patterns that start with a fixed text are searched many times faster than one that joins them.
_PASSWORD_IN_URL = re.compile(r"""(://[^/\s:@"']*+:)[^/\s"'?#<>{}\\,]+(?=@)""")
_KEY_IN_QUERY = re.compile(
    r"([?&](?i:(?:(?:api|access|auth|client)[_-]?)?(?:key|token|secret|password|sig))=)"
    r"(?=[\w.~%+/-]{0,200}?\d)[\w.~%+/-]{12,}"
)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _NOT_THE_SECRET.search(name)


def secrets_in_variable(name: str, value: str, *, by_shape: bool = False) -> Iterator[str]:
    """The secrets that an environment variable holds. With `by_shape`, a value that looks like a key is one too."""
    if is_secret_name(name) and (len(value) >= 8 or not (value.isalpha() or value.isdigit())):
        yield value
        if value.lower().startswith(("bearer ", "basic ")):
            yield value.partition(" ")[2]
        if "\n" in value:  # a key in PEM form, of which an error may quote one line
            yield from (line for line in value.splitlines() if len(line) >= 16 and " " not in line)
    if value.startswith("{"):  # such as the file of a service account
        with contextlib.suppress(ValueError, RecursionError):
            for key, part in json.loads(value).items():
                yield from secrets_in_variable(key, part) if isinstance(part, str) else ()
    yield from secrets_in_address(value)
    if by_shape and "://" in value:  # such as a webhook, whose path is its secret
        yield from _RANDOM.findall(_HOST.sub("", value))
    elif by_shape and _RANDOM.search(value) and not _NOT_THE_SECRET.search(name):
        yield value


def secrets_in_address(text: str) -> Iterator[str]:
    """The password and the secret parameters of a URL or of a connection string, as written and decoded."""
    found = [password or (user if _RANDOM.search(user) else "") for user, password in _LOGIN.findall(text)]
    for name, value in _PARAMETER.findall(text):
        if is_secret_name(name) or name.lower() in _SECRET_PARAMETERS:
            found.append(value)
    yield from (*found, *map(unquote, found))


def mask_in_urls(text: str, mask: str) -> str:
    """Masks any URL's password, however short, and a key in its query, though gate has seen neither before."""
    if "@" in text:
        text = _PASSWORD_IN_URL.sub(lambda found: found[1] + mask, text)
    return _KEY_IN_QUERY.sub(lambda found: found[1] + mask, text) if "=" in text else text
