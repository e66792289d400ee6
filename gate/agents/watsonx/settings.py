"""The settings and traits of the `watsonx` agent."""

import base64
import contextlib
from typing import Literal, Self

from pydantic import Field, model_validator

from gate.agents.served import ServedSettings
from gate.config.agents import Abilities, Definition
from gate.config.validation import DataMap, Text, Url

Hosting = Literal["ibm_cloud", "mcsp", "cpd"]

_IBM_CLOUD_TOKENS = "https://iam.cloud.ibm.com/identity/token"
_MCSP_TOKENS = "https://iam.platform.saas.ibm.com/siusermgr/api/1.0/apikeys/token"
_MCSP_2_TOKENS = "https://account-iam.platform.saas.ibm.com/api/2.0/apikeys/token"
_GERMAN_MCSP_2_TOKENS = "https://account-iam.azure.westus3.platform.saas.ibm.com/api/2.0/apikeys/token"
_CPD_PATH = "/icp4d-api/v1/authorize"


class WatsonxSettings(ServedSettings):
    type: Literal["watsonx"]
    url: Url = Field(description="The service instance, without /v1.")
    agent: Text = Field(description="The agent's name or id.")
    environment: Text = Field("draft", description="draft, live, or an environment's id.")
    api: Literal["runs", "chat", "chat_v1"] = "runs"
    api_key: str | None = None
    token: str | None = Field(None, description="A bearer token, in place of a key. It is not refreshed.")
    hosting: Hosting | None = Field(None, description="Who gives tokens. Default: told from the addresses.")
    token_url: Url | None = None
    username: str | None = None
    password: str | None = None
    context: DataMap = Field({}, description="Context variables for every message, under those of the case.")
    intent: Literal["reply", "tool"] = Field("reply", description="Where an `intent` check finds the intent.")

    @model_validator(mode="after")
    def _can_sign_in(self) -> Self:
        if self.token and (self.api_key or self.password):
            raise ValueError("the agent has both a token and a key; keep one")
        if (self.password or (self.hosting == "cpd" and self.api_key)) and not self.username:
            raise ValueError('"username" is missing; an installation on premises needs it')
        if self.username and not (self.api_key or self.password or self.token):
            raise ValueError('"username" has no secret to go with it; add `api_key` or `password`')
        # A key goes to IBM's public services only for an instance that is known to be theirs.
        if self.api_key and not (self.token_url or self._hosting or "${" in self.url):
            raise ValueError("cannot tell where this instance gets its tokens; add `hosting` or `token_url`")
        return self

    @model_validator(mode="after")
    def _api_supports_settings(self) -> Self:
        # Both sides would silently reach the same environment, and so always agree.
        if self.api == "chat_v1" and "environment" in self.model_fields_set:
            raise ValueError("`api: chat_v1` cannot choose an environment; use `api: runs`, or remove `environment`")
        if self.api == "chat_v1" and self.intent == "tool":
            raise ValueError("`api: chat_v1` shows no tool calls; use `api: runs`, or remove `intent: tool`")
        return self

    @property
    def has_own_key(self) -> bool:
        return bool(self.api_key or self.token or self.password)

    @property
    def own_abilities(self) -> Abilities:
        return Abilities(shows=frozenset({"intent"} if self.api == "chat_v1" else {"tools", "intent"}))

    @property
    def definition(self) -> Definition:
        return Definition(deployed_name=self.agent, command=self.start)

    @property
    def token_service(self) -> tuple[Hosting, str]:
        """The kind and the URL of the service that exchanges the key for a token."""
        hosting = self._hosting or "ibm_cloud"
        if self.token_url:
            return hosting, self.token_url
        if hosting == "cpd":
            return hosting, "/".join(self.url.split("/")[:3]) + _CPD_PATH
        if hosting == "ibm_cloud":
            return hosting, _IBM_CLOUD_TOKENS
        with contextlib.suppress(ValueError):
            if base64.b64decode((self.api_key or "")[:4]) == b"k2:":
                return hosting, _GERMAN_MCSP_2_TOKENS if "germanywestcentral" in self._host else _MCSP_2_TOKENS
        return hosting, _MCSP_TOKENS

    @property
    def _host(self) -> str:
        return self.url.partition("://")[2].partition("/")[0].partition(":")[0].lower()

    @property
    def _hosting(self) -> Hosting | None:
        if self.hosting or self.username:
            return self.hosting or "cpd"
        if "/apikeys/token" in (self.token_url or ""):
            return "mcsp"
        if self._host.endswith(".cloud.ibm.com") or "/identity/token" in (self.token_url or ""):
            return "ibm_cloud"
        return "mcsp" if self._host.endswith(".ibm.com") else None
