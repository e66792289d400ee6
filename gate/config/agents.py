"""The `agent` block: what each type of agent takes."""

import json
import re
import shlex
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gate.config.validation import Data, DataMap, Model, Positive, Text
from gate.config.yaml_tree import typed

PORT = "{{port}}"


def _url(url: str) -> str:
    if not url.startswith(("http://", "https://", "${")):
        raise ValueError("this is not a web address; start it with http:// or https://")
    return url


def _command(command: Any) -> Any:
    is_words = isinstance(command, list) and all(isinstance(word, str) for word in command)
    return shlex.join(command) if is_words else command


def _function(name: str) -> str:
    if not all(name.rpartition(":")[::2]) and "${" not in name:
        raise ValueError(f'"{name}" does not name a function; write it as module:name')
    return name


def _template(template: Any) -> Any:
    if isinstance(template, str):
        try:
            template = json.loads(template)
        except ValueError as error:
            raise ValueError(f"the template is not JSON ({error}); write it as a YAML mapping") from error
    if not re.search(r"\{\{\s*messages?\s*\}\}", json.dumps(template)):
        raise ValueError('the template never sends the message; put "{{message}}" or "{{messages}}" in it')
    return template


def _json_path(path: str) -> str:
    import jsonpath

    try:
        jsonpath.compile(path)
    except jsonpath.JSONPathError as error:
        raise ValueError(f'"{path}" is not a JSONPath; write it like $.choices[0].text') from error
    return path


Url = Annotated[str, AfterValidator(_url)]
Command = Annotated[Text, BeforeValidator(_command)]
JsonPath = Annotated[Text, AfterValidator(_json_path)]


class AgentSettings(Model):
    """What every type has. `adapter` names the module of gate.agents whose `connect` opens it."""

    adapter: ClassVar[str]
    type: str
    env: dict[str, str] = Field({}, description="Added to the environment of a process that gate starts.")

    @property
    def in_repo(self) -> bool:
        """Whether a copy of the base commit is enough to play the baseline."""
        return True


class Ready(Model):
    url: Url
    contains: str | None = None
    timeout: Positive = 60


class ServedSettings(AgentSettings):
    headers: dict[str, str] = Field(default_factory=dict)
    start: Command | None = None
    ready: Ready | None = None

    @property
    def in_repo(self) -> bool:
        return self.start is not None

    @property
    def address(self) -> str:
        """The URL at which the agent listens."""
        raise NotImplementedError


class MockServer(Model):
    """Where gate serves the mocks to an agent that asks for them."""

    host: Text = Field("127.0.0.1", description="The interface to listen on.")
    port: Annotated[int, Field(ge=1, le=65535)] | None = Field(None, description="Default: a free one.")
    url: Url | None = Field(None, description="How the agent reaches that port. Default: http://HOST:PORT.")

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if self.url and not self.port:
            raise ValueError('"url" needs a fixed port to lead to; add "port"')
        if not self.url and (self.host == "0.0.0.0" or ":" in self.host):
            raise ValueError(f'the agent cannot call {self.host}; add "url" and "port"')
        return self


def _switch(value: Any) -> Any:
    if isinstance(value, list):
        raise ValueError("the rules belong under a `mocks` at the top of the file; here write `mocks: true`")
    return {} if typed(value) is True else None if typed(value) is False else value


ServedMocks = Annotated[MockServer | None, BeforeValidator(_switch)]


class ResponsePaths(Model):
    reply: JsonPath = "$.reply"
    tool_calls: JsonPath | None = None
    intent: JsonPath | None = None
    events: JsonPath | None = None
    usage: JsonPath | None = None
    cost: JsonPath | None = None
    session: JsonPath | None = Field(None, description="A value to send back as {{session}} in later turns.")


class HttpSettings(ServedSettings):
    adapter = "http"
    type: Literal["http"]
    url: Url
    request: Annotated[Data, AfterValidator(_template)] = None
    response: Annotated[
        ResponsePaths | None, BeforeValidator(lambda value: {"reply": value} if isinstance(value, str) else value)
    ] = None
    mocks: ServedMocks = Field(None, description="True where the agent asks gate for mocks over HTTP.")

    @property
    def address(self) -> str:
        return self.url


class OpenAISettings(ServedSettings):
    adapter = "openai_api"
    type: Literal["openai"]
    base_url: Url = "https://api.openai.com/v1"
    model: Text
    api_key: str | None = None
    api: Literal["chat", "responses"] = "chat"
    stream: bool = False
    mocks: ServedMocks = Field(None, description="True where the agent asks gate for mocks over HTTP.")
    options: DataMap = Field({}, description="Further fields of each request, such as temperature.")

    @property
    def address(self) -> str:
        return self.base_url


class PythonSettings(AgentSettings):
    adapter = "python"
    type: Literal["python"]
    function: Annotated[Text, AfterValidator(_function)]
    python: Text | None = None


class CommandSettings(AgentSettings):
    adapter = "command"
    type: Literal["command"]
    command: Command
