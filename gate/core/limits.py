"""Limits on the size of input. The error for input that exceeds one names the limit."""

MAX_FILE_BYTES = 20_000_000
MAX_DEPTH = 64
MAX_NODES = 1_000_000
MAX_CASES = 200_000
MAX_REPLY_BYTES = 2_000_000
REGEX_SECONDS = 1.0
