"""Reads a user's file as text, in whichever encoding it was saved."""

from collections.abc import Callable
from pathlib import Path

from gate.core.errors import refuse
from gate.core.limits import MAX_FILE_BYTES
from gate.core.text import one_line

Warn = Callable[[str], None]

# What editors and Excel save today. Given cp850 or the Mac code pages too, chardet picks them for short Windows files.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(f"cp{number}" for number in (866, 874, 932, 949, *range(1250, 1259))),
    *("big5hkscs", "euc_jis_2004", "gb18030", "koi8-r", "koi8-u"),
)


def read_bytes(path: Path, name: str) -> bytes:
    """Messages refer to the file as `name`."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise refuse(f"cannot be read ({error.strerror})", "check its path and permissions", name) from error
    if len(data) > MAX_FILE_BYTES:
        raise refuse(f"is larger than the limit of {MAX_FILE_BYTES // 1_000_000} MB", "split it up", name)
    return data


def decode(data: bytes, name: str, warn: Warn | None = None) -> str:
    """Decodes UTF-8, UTF-16, UTF-32 or a legacy code page, and turns every line end into a line feed.

    A code page can only be guessed, so `warn` is told which one was assumed.
    """
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise refuse("is not text in one known encoding", "save it as UTF-8", name, line) from error
    if warn and not encoding.lower().startswith("utf"):
        letters = one_line(" ".join(letter for letter in dict.fromkeys(text) if not letter.isascii()), 30)
        warn(
            f"{name} is not Unicode, so gate assumed the encoding {encoding} and read these characters: {letters}."
            " A wrong guess garbles its texts; save it as UTF-8"
        )
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").rstrip("\x1a")


def read_text(path: Path, name: str, warn: Warn | None = None) -> str:
    return decode(read_bytes(path, name), name, warn)


def _encoding(data: bytes) -> str:
    # UTF-8 does not wait for chardet to load. ASCII saved as UTF-16 is valid UTF-8 too, but has NULs from the start.
    if b"\0" not in data[:16] and _is_mostly_utf8(data):
        return "utf-8"
    import chardet

    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data), prefer_superset=True)
    return found["encoding"] or "utf-8"


def _is_mostly_utf8(data: bytes) -> bool:
    """Also true of UTF-8 with a few bytes in another encoding. Any guess would garble that, so it must be refused."""
    valid = data.decode("utf-8", "ignore")
    return len(valid) - len(valid.encode("ascii", "ignore")) >= len(data) - len(valid.encode())
