"""Tells which headers of a request to a model could change the answer."""

import re
from collections.abc import Mapping

from gate.core.secret_values import is_secret_name

# These describe the client, the connection, the account or a trace. Any other header might steer a gateway.
# A timeout counts, since a replay answers at once and would never run into a shorter one.
_WITHOUT_EFFECT = re.compile(
    r"^(accept|content-|sec-|x-stainless-(?!.*timeout)|x-datadog-|x-b3-|b3$|x-goog-api-client$|x-title$)"
    r"|^(openai-organization|openai-project|x-goog-user-project)$"
    r"|user-?agent|referer|trace|baggage|span|idempotency|(request|invocation|correlation)-id",
)


def compared_headers(headers: Mapping[str, str]) -> dict[str, str]:
    lower = {name.lower(): value for name, value in headers.items()}
    return {name: value for name, value in lower.items() if not (_WITHOUT_EFFECT.search(name) or is_secret_name(name))}
