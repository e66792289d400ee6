"""Writes a request's body in the form that its content type names."""

import json
import uuid
from urllib.parse import urlencode

from gate.core.text import as_text, encodable

FORM = "application/x-www-form-urlencoded"
_MULTIPART = "multipart/form-data"
_IN_A_NAME = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A"})  # as browsers write them


def is_form(content_type: str) -> bool:
    return content_type.lower().startswith((FORM, _MULTIPART))


def encode_body(body: object, content_type: str) -> tuple[bytes, str]:
    """JSON, or a form whose null fields are left out. Returns the content type too, which may gain a boundary."""
    if not (isinstance(body, dict) and is_form(content_type)):
        return json.dumps(body).encode(), content_type
    fields = {str(name): encodable(as_text(value)) for name, value in body.items() if value is not None}
    if content_type.lower().startswith(FORM):
        return urlencode(fields).encode(), content_type
    boundary = uuid.uuid4().hex
    parts = (
        f'--{boundary}\r\nContent-Disposition: form-data; name="{name.translate(_IN_A_NAME)}"\r\n\r\n{value}\r\n'
        for name, value in fields.items()
    )
    return f"{''.join(parts)}--{boundary}--\r\n".encode(), f"{_MULTIPART}; boundary={boundary}"
