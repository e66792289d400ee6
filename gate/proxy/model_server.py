"""The loopback server between an agent and its model. Each of the agent's processes gets an address of its own."""

import contextlib
import secrets
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass

from aiohttp import web

from gate.core.errors import FaultKind, TrialError
from gate.core.secrets import Redactor
from gate.net.http import HttpClient
from gate.proxy.agent_call import AgentCall, refusal
from gate.proxy.relay import relay
from gate.proxy.server import loopback_runner
from gate.proxy.traffic import Traffic

MAX_BODY_BYTES = 32 * 1024 * 1024


@dataclass(slots=True)
class ProxyAddress:
    """What one process is told. It plays one conversation at a time, so a call to this address belongs to that one."""

    env: dict[str, str]  # the variables that lead its model calls here
    traffic: Traffic | None = None  # of its latest conversation; that one's mocks hold until the next begins


class ModelServer:
    def __init__(self, upstreams: Mapping[str, str], client: HttpClient, redactor: Redactor) -> None:
        self._upstreams = upstreams
        self._client = client
        self._redactor = redactor
        self._addresses: dict[str, ProxyAddress] = {}
        self._keys: set[str] = set()
        self.url = ""

    @contextlib.contextmanager
    def new_address(self) -> Iterator[ProxyAddress]:
        token = secrets.token_hex(16)
        self._addresses[token] = ProxyAddress({name: f"{self.url}/{token}/{name}" for name in self._upstreams})
        try:
            yield self._addresses[token]
        finally:
            del self._addresses[token]

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        _, token, name, *below = [*request.rel_url.raw_path.split("/"), "", ""]
        address, upstream = self._addresses.get(token), self._upstreams.get(name)
        if not (address and upstream) or ".." in request.rel_url.path.split("/"):
            return refusal("gate's model proxy has no such address", 404)
        traffic = address.traffic  # as of now: the next conversation may begin while the body arrives
        try:
            if (request.content_length or 0) > MAX_BODY_BYTES:
                raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, request.content_length or 0)
            body = await request.clone(client_max_size=MAX_BODY_BYTES + 1).read()
        except web.HTTPRequestEntityTooLarge:
            cause = f"the agent sent its model more than the proxy's limit of {MAX_BODY_BYTES >> 20} MB"
            if traffic:
                traffic.stop(TrialError(FaultKind.BAD_REPLY, cause))
            return refusal(cause, 413)
        call = AgentCall(request, upstream, "/".join(["", *below[:-2]]), body)
        if keys := call.keys() - self._keys:  # a provider may repeat the key in an error
            self._keys |= keys
            self._redactor.add(keys)
        return await relay(call, traffic, self._client.session())


@contextlib.asynccontextmanager
async def model_server(
    upstreams: Mapping[str, str], env: Mapping[str, str], redactor: Redactor
) -> AsyncIterator[ModelServer]:
    """`env` names the HTTP proxy and the certificates with which the upstreams are reached."""
    async with HttpClient(env) as client:
        server = ModelServer(upstreams, client, redactor)
        runner = loopback_runner(server.handle, stops_with_client=True)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
            server.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield server
        finally:
            await runner.cleanup()
