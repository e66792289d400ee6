"""The table of model APIs."""

from gate.llm.apis.anthropic import AnthropicApi
from gate.llm.apis.base import ModelApi
from gate.llm.apis.chat import ChatApi
from gate.llm.apis.gemini import GeminiApi
from gate.llm.apis.responses import ResponsesApi

APIS = (ChatApi(), ResponsesApi(), AnthropicApi(), GeminiApi())


def api_for(method: str, path: str) -> ModelApi | None:
    return next((api for api in APIS if method == "POST" and api.serves(path.rstrip("/"))), None)
