"""Reading a user's file into text, however it was saved."""

import codecs
from pathlib import Path

from gate.core.errors import refuse
from gate.core.limits import MAX_FILE_BYTES

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_bytes(path: Path, name: str) -> bytes:
    """`name` is what messages call the file."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise refuse(f"cannot be read ({error.strerror})", "check its path and permissions", name) from error
    if len(data) > MAX_FILE_BYTES:
        raise refuse(f"is larger than the limit of {MAX_FILE_BYTES // 1_000_000} MB", "split it up", name)
    return data


def decode(data: bytes, name: str) -> str:
    """Text with line feeds, from UTF-8, UTF-16, UTF-32 or a legacy code page."""
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), None) or _unmarked(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        legacy = _legacy(data) if encoding == "utf-8" else None
        if legacy is None:
            line = data.count(b"\n", 0, error.start) + 1
            raise refuse("is not text in one known encoding", "save it as UTF-8", name, line) from error
        text = legacy
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").rstrip("\x1a")


def read_text(path: Path, name: str) -> str:
    return decode(read_bytes(path, name), name)


def _unmarked(data: bytes) -> str:
    start = data[:200]
    if start[1::2].count(0) > len(start) / 4:
        return "utf-16-le"
    return "utf-16-be" if start[::2].count(0) > len(start) / 4 else "utf-8"


def _legacy(data: bytes) -> str | None:
    if not data.decode("utf-8", "ignore").isascii() and _mostly_utf8(data):
        return None  # a mix of encodings: any guess would garble one part
    # Detectors confuse the Latin code pages on short texts. Western text has its accents one or two at a time.
    high = bytes(byte > 127 for byte in data[:100_000])
    if high.count(b"\1\1\1") * 9 < high.count(1):
        try:
            return data.decode("cp1252")
        except UnicodeDecodeError:
            pass
    from charset_normalizer import from_bytes

    best = from_bytes(data).best()
    return str(best) if best else None


def _mostly_utf8(data: bytes) -> bool:
    text = data.decode("utf-8", "replace")
    broken = text.count("\ufffd")
    return len(text) - len(text.encode("ascii", "ignore")) - broken >= broken
