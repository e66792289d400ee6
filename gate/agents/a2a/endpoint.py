"""Where an A2A agent listens and in which form, as its agent card says, and the requests of each form."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from gate.core.errors import FaultKind, TrialError
from gate.core.json_data import dig, items
from gate.core.text import one_line
from gate.net.addresses import origin
from gate.net.statuses import HttpError

if TYPE_CHECKING:
    from gate.net.http import HttpSession

Request = tuple[str, str, Any]  # the method, the URL and the body

_CARD_PATHS = ("/.well-known/agent-card.json", "/.well-known/agent.json")
_JSON_RPC, _REST = "JSONRPC", "HTTP+JSON"


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: str
    is_rpc: bool = True
    is_old: bool = False  # version 0.3
    streams: bool = False
    tenant: str = ""
    is_guessed: bool = False  # the agent has no card

    @property
    def headers(self) -> dict[str, str]:
        return {"a2a-version": "0.3" if self.is_old else "1.0"}

    def send(self, text: str, fields: dict[str, Any], metadata: dict[str, Any]) -> Request:
        """`fields` go into the message, and `metadata` beside it."""
        message = {"messageId": str(uuid.uuid4()), **{key: value for key, value in fields.items() if value}}
        if self.is_old and self.is_rpc:
            message |= {"kind": "message", "role": "user", "parts": [{"kind": "text", "text": text}]}
        else:
            message |= {"role": "ROLE_USER", "content" if self.is_old else "parts": [{"text": text}]}
        params: dict[str, Any] = {"message": message, **({"metadata": metadata} if metadata else {})}
        if self.is_old:  # waiting for the task is the default only since 1.0
            params["configuration"] = {"blocking": True, "acceptedOutputModes": []}
        if not self.is_rpc:
            return "POST", self._route("/message:stream" if self.streams else "/message:send"), params
        if self.streams:
            return self._call("SendStreamingMessage", "message/stream", params)
        return self._call("SendMessage", "message/send", params)

    def get_task(self, task_id: str) -> Request:
        if self.is_rpc:
            return self._call("GetTask", "tasks/get", {"id": task_id})
        return "GET", self._route(f"/tasks/{quote(task_id, safe='')}"), None

    def _call(self, method: str, old_method: str, params: dict[str, Any]) -> Request:
        params = params | ({"tenant": self.tenant} if self.tenant else {})
        call = {"jsonrpc": "2.0", "id": str(uuid.uuid4()), "method": old_method if self.is_old else method}
        return "POST", self.url, call | {"params": params}

    def _route(self, path: str) -> str:
        prefix = "/v1" if self.is_old else f"/{quote(self.tenant, safe='')}" if self.tenant else ""
        return _below(self.url, prefix + path)


async def find_endpoint(http: "HttpSession", url: str, headers: Mapping[str, str]) -> Endpoint:
    """`url` is that of the agent or of its card. An agent with no card is taken to speak JSON-RPC at `url`."""
    is_card = urlsplit(url).path.endswith(".json")
    for address in [url] if is_card else [_below(url, path) for path in _CARD_PATHS]:
        try:
            async with http.request("GET", address, headers=headers) as response:
                return _from_card(await response.json(), address)
        except HttpError as error:
            if is_card or error.status not in (404, 405):
                raise
    return Endpoint(url, is_guessed=True)


def _from_card(card: Any, card_url: str) -> Endpoint:
    offered = _interfaces(card)
    usable = [found for found in offered if found["protocolBinding"] in (_JSON_RPC, _REST)]
    if not usable:
        names = one_line(", ".join(found["protocolBinding"] for found in offered)) or "no address"
        raise TrialError(FaultKind.REJECTED, f"the agent's card offers {names}; gate speaks {_JSON_RPC} and {_REST}")
    chosen = min(usable, key=_is_old)
    return Endpoint(
        _on_our_host(chosen["url"], card_url),
        is_rpc=chosen["protocolBinding"] == _JSON_RPC,
        is_old=_is_old(chosen),
        streams=dig(card, "capabilities", "streaming") is True,
        tenant=chosen.get("tenant") or "",
    )


def _interfaces(card: Any) -> list[dict[str, Any]]:
    """The card's interfaces in the shape of 1.0, the preferred one first."""
    if listed := items(card.get("supportedInterfaces")):
        return listed
    first = {"url": card.get("url"), "transport": card.get("preferredTransport") or _JSON_RPC}
    version = card.get("protocolVersion") or "0.3"
    return [
        {"url": found["url"], "protocolBinding": found["transport"], "protocolVersion": version}
        for found in (first, *items(card.get("additionalInterfaces")))
        if found["url"]
    ]


def _is_old(interface: dict[str, Any]) -> bool:
    return str(interface.get("protocolVersion")).startswith("0.")


def _on_our_host(named: str, card_url: str) -> str:
    """Takes only the path from the card, which often names production or a fixed port, and so another agent."""
    ours, theirs = urlsplit(card_url), urlsplit(named)
    folder = ours.path.rpartition("/")[0].removesuffix("/.well-known")
    is_whole = origin(named) == origin(card_url) or f"{theirs.path}/".startswith(f"{folder}/")
    path = theirs.path if is_whole else folder + theirs.path  # a gateway serves the agent under a folder
    return ours._replace(path=path, query=ours.query or theirs.query).geturl()


def _below(url: str, path: str) -> str:
    address, mark, query = url.partition("?")
    return f"{address.rstrip('/')}{path}{mark}{query}"
