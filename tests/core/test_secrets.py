"""Masking a whole value gives the same as masking each of its texts, whatever shortcuts it takes."""

from hypothesis import given
from hypothesis import strategies as st

from gate.core.codec import map_texts
from gate.core.secrets import Redactor
from gate.core.transcript import ToolCall

SECRETS = ["sk-secret-key", 'a"b\\c\n\x01/d-1234', "пароль\u2028😀-key"]
PIECES = st.sampled_from(
    [*SECRETS, *(secret[:7] + "…" for secret in SECRETS), "\ud800", "plain ", "c2stc2VjcmV0LWtleQ=="]
)
TEXTS = st.lists(PIECES, max_size=2).map("".join)
DATA = st.recursive(
    TEXTS | st.floats(allow_nan=False), lambda parts: st.lists(parts) | st.dictionaries(TEXTS, parts), max_leaves=3
)


@given(DATA)
def test_no_secret_or_lone_surrogate_slips_through(data):
    redactor = Redactor()
    redactor.add(SECRETS)
    call = ToolCall("tool", data)
    assert redactor.value(call) == map_texts(call, redactor.text)
