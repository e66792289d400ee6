"""How each hosting of watsonx Orchestrate is asked for a bearer token."""

from typing import Any

from gate.agents.watsonx.settings import WatsonxSettings
from gate.net.forms import FORM
from gate.net.tokens import TokenRequest


def token_request(settings: WatsonxSettings) -> TokenRequest:
    hosting, url = settings.token_service
    headers = {}
    body: dict[str, Any] = {"apikey": settings.api_key}
    if hosting == "ibm_cloud":
        headers["content-type"] = FORM
        body = {"grant_type": "urn:ibm:params:oauth:grant-type:apikey", **body}
    elif hosting == "cpd":
        secret = {"api_key": settings.api_key} if settings.api_key else {"password": settings.password}
        body = {"username": settings.username, **secret}
    else:  # a proxy in front of some regions reads the key from a header only
        headers["x-api-key"] = settings.api_key or ""
    return TokenRequest(url, body, headers, "`api_key`, `hosting` and `token_url`")
