"""Requests to Langfuse, within its rate limits and with retries. Anything but a success raises LangfuseError."""

import contextlib
import gzip
import re
import ssl
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast
from urllib.parse import quote, urlsplit

import httpx
from langfuse.api import CreateScoreBatchResults, Prompt_Chat, Prompt_Text

from gate.config.langfuse import Api
from gate.core.codec import digest
from gate.core.json_data import dig
from gate.core.text import as_text, one_line
from gate.core.version import __version__
from gate.integrations.langfuse import otlp
from gate.integrations.langfuse.credentials import Credentials
from gate.integrations.langfuse.pacing import NO_SUCH_ROUTE, Bucket, ErrorKind, LangfuseError, Pacer
from gate.net.environment import UnreadableCertificates, proxy_for, ssl_context, tls_remedy
from gate.net.retry_hints import retry_after

Json = dict[str, Any]

CURRENT = (4, 59)  # the first server that the SDK supports, and that we know to take an array of scores
_FEW_SCORES = 25  # so few are not the reason for a timeout
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_REMEDIES = {
    401: "check the keys, and that LANGFUSE_BASE_URL is their region",
    403: "check the keys and the plan's quota",
    **dict.fromkeys(NO_SUCH_ROUTE, "check LANGFUSE_BASE_URL"),
}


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
    """May be shared by threads. `version` decides which endpoints are used, and `env` names proxy and certificates."""

    def __init__(self, credentials: Credentials, pacer: Pacer, env: Mapping[str, str], api: Api | None = None) -> None:
        self.credentials = credentials
        self.pacer = pacer
        self.version: tuple[int, int] = CURRENT
        self.api = api  # None leaves it to the server
        self.has_answered = False
        url = urlsplit(credentials.url)
        local = url.scheme == "http" and url.hostname in _LOOPBACK
        self._unusable: LangfuseError | None = None  # raised by each request, so that it is reported like any failure
        certificates = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # trusts nobody
        try:
            certificates = certificates if local else ssl_context(env)  # which is slow to load
        except UnreadableCertificates as error:
            self._unusable = LangfuseError(ErrorKind.FATAL, f"{error}; {tls_remedy(error)}")
        self._http = httpx.Client(
            headers={"authorization": f"Basic {credentials.token}", "user-agent": f"agent-gate/{__version__}"},
            timeout=credentials.timeout,
            verify=certificates,
            proxy=proxy_for(credentials.url, env),
            trust_env=False,
        )

    def close(self) -> None:
        self._http.close()

    @property
    def is_v3(self) -> bool:
        """Whether experiments are made, and traces read, as on v3. A v4 server can be set to work that way."""
        return self.api == "v3" if self.api else self.version < (4, 0)

    def learn_version(self) -> None:
        """Asks for the server's version. If it does not say, it is assumed to be current."""
        try:
            with _reading(self._call("tracing", "GET", "health")) as answer:
                found = re.search(r"(\d+)\.(\d+)", str(answer.get("version")))
        except LangfuseError as error:
            if not error.no_such_route:
                raise
            return
        if found:
            self.version = (int(found[1]), int(found[2]))
            if not (self.api or self.is_v3 or self.credentials.is_cloud) and self._is_in_legacy_mode():
                self.api = "v3"

    def _is_in_legacy_mode(self) -> bool:
        """Whether this v4 server still stores traces as v3 did. Its version does not say, but it lacks this route."""
        try:
            self._try("GET", "v2/observations", params={"fields": "core", "limit": 1, "traceId": "0" * 32})
        except LangfuseError as error:
            return error.status == 404
        return False

    def project_id(self) -> str:
        with _reading(self._call("other", "GET", "projects")) as answer:
            return str(answer["data"][0]["id"])

    def dataset_id(self, name: str) -> str | None:
        """Makes the dataset, or finds the one of that name."""
        with _reading(self._call("datasets", "POST", "v2/datasets", {"name": name})) as answer:
            return str(answer["id"]) if answer.get("id") else None

    def find_dataset(self, name: str) -> str | None:
        answer = self._find("datasets", f"v2/datasets/{quote(name, safe='')}")
        if answer is None:
            return None
        with _reading(answer) as dataset:
            return str(dataset["id"])

    def items(self, dataset: str, page: int, at: str | None = None) -> tuple[dict[str, Json], int, int]:
        """A page of the items that were active at that moment, by id. Then how many pages and items there are."""
        query = {"datasetName": dataset, "page": page, "limit": 100, "version": at}
        with _reading(self._call("datasets", "GET", "dataset-items", params=query)) as answer:
            meta = answer["meta"]
            return {item["id"]: item for item in answer["data"]}, int(meta["totalPages"]), int(meta["totalItems"])

    def prompt(self, name: str, which: Json) -> Prompt_Text | Prompt_Chat | None:
        """`which` holds a `label` or a `version`."""
        answer = self._find("tracing", f"v2/prompts/{quote(name, safe='')}", which)
        if answer is None:
            return None
        with _reading(answer) as prompt:
            return Prompt_Chat(**prompt) if prompt["type"] == "chat" else Prompt_Text(**prompt)

    def put_label(self, name: str, version: int, label: str) -> None:
        path = f"v2/prompts/{quote(name, safe='')}/versions/{version}"
        with _reading(self._call("other", "PATCH", path, {"newLabels": [label]})) as answer:
            if label not in answer["labels"]:
                raise LangfuseError(ErrorKind.REJECTED, "its answer does not show the label on that version")

    def is_archived(self, item_id: str) -> bool:
        try:
            with _reading(self._call("datasets", "GET", f"dataset-items/{quote(item_id, safe='')}")) as answer:
                return answer.get("status") == "ARCHIVED"
        except LangfuseError as error:
            if error.no_such_route:
                return False
            raise

    def send_item(self, item: Json) -> None:
        with _reading(self._call("datasets", "POST", "dataset-items", item)):
            pass  # any JSON object is a receipt

    def send_link(self, link: Json) -> str:
        """Gives the id of the dataset run. v3 only: v4 answers 200 and stores nothing."""
        with _reading(self._call("datasets", "POST", "dataset-run-items", link)) as answer:
            return str(answer["datasetRunId"])

    def send_traces(self, traces: Sequence[bytes]) -> None:
        """Makes a single try, without the pacer. Before another, the caller has to find out whether this arrived."""
        if self.version < (3, 0):
            version = ".".join(map(str, self.version))
            raise LangfuseError(ErrorKind.FATAL, f"Langfuse {version} takes no OpenTelemetry traces; upgrade it to v3")
        headers = {
            "content-type": "application/x-protobuf",
            "content-encoding": "gzip",
            "x-langfuse-ingestion-version": "4",
        }
        body = gzip.compress(otlp.request(traces).SerializeToString(), 3)
        response = self._try("POST", "otel/v1/traces", content=body, headers=headers)
        if response.status_code == 207:
            raise LangfuseError(ErrorKind.REJECTED, f"it answered 207: {one_line(response.text)}")
        if cause := otlp.rejection(response.content, response.headers.get("content-type", "")):
            raise LangfuseError(ErrorKind.REJECTED, one_line(cause, 300))

    def send_scores(self, scores: Sequence[Json]) -> tuple[list[int], int, str]:
        """Returns the indexes of the scores known to be accepted, the number accepted, and why any was rejected."""
        if self.version < CURRENT:
            return self._send_score_events(scores)
        response = self._post_scores("scores", scores, len(scores))
        with _reading(response) as answer:
            results = CreateScoreBatchResults(**answer) if response.status_code == 207 else None
            if results is None or results.rejected == 0:
                return list(range(len(scores))), len(scores), ""
            return [], min(results.accepted, len(scores) - 1), _rejected(answer["errors"])

    def v4_observations(self, wanted: Mapping[str, str], fields: str) -> Iterator[Json]:
        """The observations of a `trace` or a `session`, from every page."""
        query: Json = {"fields": fields, "limit": 100} | {f"{kind}Id": value for kind, value in wanted.items()}
        cursor, followed = None, set[str | None]()
        while cursor not in followed:  # a page may be empty and still have one after it
            followed.add(cursor)
            with _reading(self._call("other", "GET", "v2/observations", params=query | {"cursor": cursor})) as answer:
                cursor = dig(answer, "meta", "cursor")
                yield from map(dict, answer["data"])

    def v3_record(self, kind: str, record_id: str, part: str) -> tuple[Json, list[Json]]:
        """A trace with its observations, or a session with its traces; empty where there is none. v3 only."""
        try:
            with _reading(self._call("other", "GET", f"{kind}/{quote(record_id, safe='')}")) as answer:
                return answer, [dict(entry) for entry in answer[part]]
        except LangfuseError as error:
            if error.status == 404:
                return {}, []
            raise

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
        response = self._post_scores("ingestion", {"batch": events}, len(events))
        with _reading(response) as answer:
            if response.status_code != 207 and not answer.get("errors"):
                return list(range(len(scores))), len(scores), ""
            good = {success["id"] for success in answer["successes"]}
            positions = [position for position, event in enumerate(events) if event["id"] in good]
            return positions, len(positions), _rejected(answer["errors"]) if len(positions) < len(events) else ""

    def _post_scores(self, path: str, body: Any, scores: int) -> httpx.Response:
        """A large batch that gets no answer is not tried again. It is reported as too large, so that it is halved."""

        def attempt() -> httpx.Response:
            try:
                return self._try("POST", path, json=body)
            except LangfuseError as error:
                if scores > _FEW_SCORES and error.kind is ErrorKind.UNANSWERED:
                    raise LangfuseError(ErrorKind.TOO_LARGE, str(error)) from error
                raise

        return self.pacer.call("other", attempt)

    def _find(self, bucket: Bucket, path: str, params: Json | None = None) -> httpx.Response | None:
        """None if Langfuse says that it has no such record. Any other 404 comes from a wrong address."""
        try:
            return self._call(bucket, "GET", path, params=params)
        except LangfuseError as error:
            if error.no_such_record:
                return None
            raise

    def _call(
        self, bucket: Bucket, method: str, path: str, body: Any = None, params: Json | None = None
    ) -> httpx.Response:
        query = {key: value for key, value in (params or {}).items() if value is not None}
        return self.pacer.call(bucket, lambda: self._try(method, path, json=body, params=query))

    def _try(self, method: str, path: str, **request: Any) -> httpx.Response:
        url, timeout = self.credentials.url, self.credentials.timeout
        if self._unusable:
            raise self._unusable
        try:
            with self._http.stream(method, f"{url}/api/public/{path}", **request) as response:
                response.stream = _TimeLimitedStream(cast(httpx.SyncByteStream, response.stream), timeout)
                response.read()
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.PoolTimeout) as error:
            remedy = tls_remedy(error) or "check LANGFUSE_BASE_URL"
            raise LangfuseError(ErrorKind.TRANSIENT, f"cannot connect to {url} ({error}); {remedy}") from error
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError) as error:
            raise LangfuseError(ErrorKind.FATAL, f"cannot use {url} ({error}); check LANGFUSE_BASE_URL") from error
        except httpx.TimeoutException as error:
            raise LangfuseError(ErrorKind.UNANSWERED, f"{url} did not answer within {timeout:g} s") from error
        except (httpx.RequestError, ssl.SSLError) as error:
            raise LangfuseError(ErrorKind.UNANSWERED, f"the connection to {url} was lost ({error})") from error
        self.has_answered = True
        if not response.is_success:
            raise _error_for(response)
        return response


def _error_for(response: httpx.Response) -> LangfuseError:
    status = response.status_code
    if status < 400:
        location = one_line(response.headers.get("location", "elsewhere").partition("?")[0])
        message = f"it answered {status}, a redirect to {location}; set LANGFUSE_BASE_URL to the final address"
        return LangfuseError(ErrorKind.FATAL, message, status)
    message = f"it answered {status}" + (f": {one_line(response.text)}" if response.text.strip() else "")
    if status == 404 and "LangfuseNotFoundError" in response.text:
        cause = "the address is right, but the server lacks that record or has the feature turned off"
        return LangfuseError(ErrorKind.FATAL, f"{message}; {cause}", status, no_such_record=True)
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
def _reading(response: httpx.Response) -> Iterator[Json]:
    """Gives the answer's JSON. If it lacks what the block looks for, the server is not a Langfuse."""
    try:
        yield dict(response.json()) if response.content else {}
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise LangfuseError(ErrorKind.FATAL, "its answer is not Langfuse's; check LANGFUSE_BASE_URL", 200) from error
