"""Single requests to Langfuse. Anything but a success raises LangfuseError. Retries are left to the Pacer."""

import contextlib
import gzip
import re
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import Any, cast
from urllib.parse import quote, urlsplit

import httpx
from langfuse.api import CreateScoreBatchResults, CreateScoreRequest, LangfuseAPI
from langfuse.api.core import ApiError, RequestOptions
from pydantic import ValidationError

from gate.core.codec import digest
from gate.core.text import as_text, one_line
from gate.core.version import __version__
from gate.integrations.langfuse import otlp
from gate.integrations.langfuse.credentials import Credentials
from gate.integrations.langfuse.items import DatasetItem
from gate.net.statuses import retry_after

Json = dict[str, Any]

CURRENT = (4, 59)  # the first server that the SDK supports, and that we know to take an array of scores
_MOST_TYPED = 500  # scores of a batch; at 0.25 ms each, the typed client would use up the last seconds of a large run
_ONCE = RequestOptions(max_retries=0)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_NO_SUCH_ROUTE = (404, 405, 501)
_REMEDIES = {
    401: "check the keys, and that LANGFUSE_BASE_URL is their region",
    403: "check the keys and the plan's quota",
    **dict.fromkeys(_NO_SUCH_ROUTE, "check LANGFUSE_BASE_URL"),
}


class ErrorKind(Enum):
    TRANSIENT = auto()  # it was not stored, and another try may succeed
    UNANSWERED = auto()  # it may have been stored
    RATE_LIMITED = auto()
    TOO_LARGE = auto()
    REJECTED = auto()  # this request will never succeed
    FATAL = auto()  # no request of this kind will succeed


class LangfuseError(Exception):
    def __init__(
        self, kind: ErrorKind, message: str, status: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.status = status
        self.retry_after = retry_after

    @property
    def no_such_route(self) -> bool:
        """Whether the server lacks this route: it said so, or its answer had the wrong shape."""
        return self.status in (200, *_NO_SUCH_ROUTE)


class _TimeLimitedStream(httpx.SyncByteStream):
    """Limits the total time of an answer. httpx limits only each read, so a trickling answer would never end."""

    def __init__(self, stream: httpx.SyncByteStream, seconds: float) -> None:
        self._stream = stream
        self._until = time.monotonic() + seconds

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            if time.monotonic() > self._until:
                raise httpx.ReadTimeout("the answer did not end")
            yield chunk

    def close(self) -> None:
        self._stream.close()


class LangfuseClient:
    """May be shared by threads. `version` decides which endpoints are used."""

    def __init__(self, credentials: Credentials) -> None:
        self.credentials = credentials
        self.version: tuple[int, int] = CURRENT
        self.has_answered = False
        self._last = threading.local()
        local = credentials.url.startswith("http://") and urlsplit(credentials.url).hostname in _LOOPBACK
        self._http = httpx.Client(
            headers={"authorization": f"Basic {credentials.token}", "user-agent": f"agent-gate/{__version__}"},
            timeout=credentials.timeout,
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if local else True,  # spares loading the certificates
            trust_env=not local,
            event_hooks={"response": [self._on_response]},
        )
        api = LangfuseAPI(
            base_url=credentials.url,
            username=credentials.public_key,
            password=credentials.secret_key,
            httpx_client=self._http,
        )
        # Each is imported on first use, which threads must not do at the same time.
        self._health, self._projects, self._scores = api.health, api.projects, api.scores
        self._datasets, self._items, self._observations = api.datasets, api.dataset_items, api.observations

    def close(self) -> None:
        self._http.close()

    @property
    def is_v3(self) -> bool:
        return self.version < (4, 0)

    def learn_version(self) -> None:
        """Asks for the server's version. If it does not say, it is assumed to be current."""
        try:
            answer = self._answer(lambda: self._health.health(request_options=_ONCE))
        except LangfuseError as error:
            if error.no_such_route:
                return
            raise
        if found := re.search(r"(\d+)\.(\d+)", str(answer.get("version"))):
            self.version = (int(found[1]), int(found[2]))

    def project_id(self) -> str:
        answer = self._answer(lambda: self._projects.get(request_options=_ONCE))
        with _reading_answer():
            return str(answer["data"][0]["id"])

    def dataset_id(self, name: str) -> str | None:
        """Makes the dataset, or finds the one of that name."""
        answer = self._answer(lambda: self._datasets.create(name=name, request_options=_ONCE))
        return str(answer["id"]) if answer.get("id") else None

    def items(self, dataset: str, page: int) -> tuple[dict[str, Any], int]:
        """The fingerprint of each item on a page, and how many pages there are."""
        answer = self._answer(
            lambda: self._items.list(dataset_name=dataset, page=page, limit=100, request_options=_ONCE)
        )
        with _reading_answer():
            about = {item["id"]: item.get("metadata") for item in answer["data"]}
            fingerprints = {key: isinstance(value, dict) and value.get("fingerprint") for key, value in about.items()}
            return fingerprints, int(answer["meta"]["totalPages"])

    def send_item(self, dataset: str, item: DatasetItem) -> None:
        self._answer(
            lambda: self._items.create(
                dataset_name=dataset,
                id=item.id,
                input=item.input,
                expected_output=item.expected_output,
                metadata=item.metadata,
                request_options=_ONCE,
            )
        )

    def send_link(self, link: Json) -> str:
        """Gives the id of the dataset run. v3 only: v4 answers 200 and stores nothing."""
        answer = self._answer(lambda: self._http.post(self._url("dataset-run-items"), json=link))
        with _reading_answer():
            return str(answer["datasetRunId"])

    def send_traces(self, traces: Sequence[bytes]) -> None:
        headers = {
            "content-type": "application/x-protobuf",
            "content-encoding": "gzip",
            "x-langfuse-ingestion-version": "4",
        }
        body = gzip.compress(otlp.request(traces).SerializeToString(), 3)
        with self._translating_errors():
            response = self._http.post(self._url("otel/v1/traces"), content=body, headers=headers)
        if response.status_code == 207:
            raise LangfuseError(ErrorKind.REJECTED, f"it answered 207: {one_line(response.text)}")
        if cause := otlp.rejection(response.content, response.headers.get("content-type", "")):
            raise LangfuseError(ErrorKind.REJECTED, one_line(cause, 300))

    def send_scores(self, scores: Sequence[Json]) -> tuple[list[int], int, str]:
        """Returns the indexes of the scores known to be accepted, the number accepted, and why any was rejected."""
        if self.version < CURRENT:
            return self._send_score_events(scores)
        if len(scores) > _MOST_TYPED:
            answer = self._answer(lambda: self._http.post(self._url("scores"), json=scores))
        else:
            request = cast(list[CreateScoreRequest], scores)  # as the SDK hands them over
            answer = self._answer(lambda: self._scores.create(request=request, request_options=_ONCE))
        with _reading_answer():
            results = CreateScoreBatchResults(**answer) if self._last.response.status_code == 207 else None
            if results is None or results.rejected == 0:
                return list(range(len(scores))), len(scores), ""
            return [], min(results.accepted, len(scores) - 1), _rejected(answer["errors"])

    def observations(self, wanted: Mapping[str, str], fields: str, cursor: str | None) -> tuple[list[Json], str | None]:
        """A page of the observations of a `trace` or a `session`, and the cursor of the next. v4 only."""
        answer = self._answer(
            lambda: self._observations.get_many(
                trace_id=wanted.get("trace"),
                session_id=wanted.get("session"),
                fields=fields,
                limit=100,
                cursor=cursor,
                request_options=_ONCE,
            )
        )
        with _reading_answer():
            return [dict(observation) for observation in answer["data"]], (answer.get("meta") or {}).get("cursor")

    def v3_record(self, kind: str, record_id: str, part: str) -> tuple[Json, list[Json]]:
        """A trace with its observations, or a session with its traces; empty where there is none. v3 only."""
        try:
            answer = self._answer(lambda: self._http.get(self._url(f"{kind}/{quote(record_id, safe='')}")))
        except LangfuseError as error:
            if error.status == 404:
                return {}, []
            raise
        with _reading_answer():
            return answer, [dict(entry) for entry in answer[part]]

    def _send_score_events(self, scores: Sequence[Json]) -> tuple[list[int], int, str]:
        events = [
            {
                "id": digest(body),
                "type": "score-create",
                "timestamp": body["timestamp"],
                "body": {key: value for key, value in body.items() if key != "timestamp"},
            }
            for body in scores
        ]
        answer = self._answer(lambda: self._http.post(self._url("ingestion"), json={"batch": events}))
        with _reading_answer():
            if self._last.response.status_code != 207 and not answer.get("errors"):
                return list(range(len(scores))), len(scores), ""
            good = {success["id"] for success in answer["successes"]}
            positions = [position for position, event in enumerate(events) if event["id"] in good]
            return positions, len(positions), _rejected(answer["errors"]) if len(positions) < len(events) else ""

    def _url(self, path: str) -> str:
        return f"{self.credentials.url}/api/public/{path}"

    def _answer(self, call: Callable[[], object]) -> Json:
        """Makes the call and returns its raw JSON. The SDK's models require fields that older servers do not send."""
        self._last.response = None
        with self._translating_errors():
            try:
                call()
            except (ValidationError, ApiError, UnicodeError):
                if self._last.response is None:
                    raise
        with _reading_answer():
            return dict(self._last.response.json()) if self._last.response.content else {}

    def _on_response(self, response: httpx.Response) -> None:
        """Raises for a failed answer before the SDK sees it, because the SDK has no error for a redirect."""
        response.stream = _TimeLimitedStream(cast(httpx.SyncByteStream, response.stream), self.credentials.timeout)
        response.read()
        self.has_answered = True
        self._last.response = response
        if not response.is_success:
            raise _error_for(response)

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        url = self.credentials.url
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.PoolTimeout) as error:
            raise LangfuseError(
                ErrorKind.TRANSIENT, f"cannot connect to {url} ({error}); check LANGFUSE_BASE_URL"
            ) from error
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError) as error:
            raise LangfuseError(ErrorKind.FATAL, f"cannot use {url} ({error}); check LANGFUSE_BASE_URL") from error
        except httpx.TimeoutException as error:
            raise LangfuseError(
                ErrorKind.UNANSWERED, f"{url} did not answer within {self.credentials.timeout:g} s"
            ) from error
        except (httpx.RequestError, ssl.SSLError) as error:
            raise LangfuseError(ErrorKind.UNANSWERED, f"the connection to {url} was lost ({error})") from error


def _error_for(response: httpx.Response) -> LangfuseError:
    status = response.status_code
    if status < 400:
        location = one_line(response.headers.get("location", "elsewhere").partition("?")[0])
        message = f"it answered {status}, a redirect to {location}; set LANGFUSE_BASE_URL to the final address"
        return LangfuseError(ErrorKind.FATAL, message, status)
    message = f"it answered {status}" + (f": {one_line(response.text)}" if response.text.strip() else "")
    if status in _REMEDIES:
        return LangfuseError(ErrorKind.FATAL, f"{message}; {_REMEDIES[status]}", status)
    special = {
        408: ErrorKind.TRANSIENT,
        413: ErrorKind.TOO_LARGE,
        429: ErrorKind.RATE_LIMITED,
        504: ErrorKind.UNANSWERED,
    }
    kind = special.get(status, ErrorKind.TRANSIENT if status >= 500 else ErrorKind.REJECTED)
    # A hint of 0 is ignored, because calls are retried without a limit while the run goes on.
    return LangfuseError(kind, message, status, retry_after(response.headers) or None)


def _rejected(errors: Sequence[Any]) -> str:
    first = errors[0] if errors else "no reason given"
    return f"it answered 207: {one_line(as_text(first.get('message', first) if isinstance(first, dict) else first))}"


@contextlib.contextmanager
def _reading_answer() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise LangfuseError(ErrorKind.FATAL, "its answer is not Langfuse's; check LANGFUSE_BASE_URL", 200) from error
