"""A client for one repository on GitHub. It obeys rate limits, and gives up at a deadline."""

import contextlib
import hmac
import json
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import urlencode, urlsplit

from tenacity import Retrying, retry_if_exception

from gate.core.errors import CannotTell
from gate.core.json_data import dig
from gate.core.text import one_line
from gate.core.version import __version__
from gate.integrations.background import in_background
from gate.net.environment import proxy_for, ssl_context
from gate.net.retries import Backoff
from gate.net.retry_hints import retry_after

if TYPE_CHECKING:
    import httpx

DEADLINE_SECONDS = 150.0  # for all the requests of one client, including waits for a rate limit
TRIES = 3
_REQUEST_SECONDS = 12.0  # GitHub itself gives up on a request after 10
_MOST_BYTES = 40_000_000  # a page of 100 comments of the largest size


class GitHubError(CannotTell):
    """`transient` marks a failure that another try may cure. A write may have succeeded in spite of it.

    `retry_after` is set only for a rate limit, and is the number of seconds that GitHub asks us to wait.
    """

    def __init__(
        self, message: str, status: int | None = None, *, transient: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.transient = transient
        self.retry_after = retry_after


@dataclass(frozen=True, slots=True)
class PullRequest:
    """A pull request, as an event or the API describes it."""

    number: int
    head_sha: str  # empty where it is not given
    head_ref: str
    head_repo: str | None  # None where the fork was deleted
    base_sha: str
    base_ref: str
    labels: tuple[str, ...]  # in lower case, because GitHub ignores the case of labels
    updated_at: str

    @classmethod
    def of(cls, data: Any, number: int | None = None) -> "PullRequest | None":
        number = dig(data, "number") or number
        if not isinstance(number, int) or not isinstance(data, dict):
            return None
        return cls(
            number,
            head_sha=str(dig(data, "head", "sha") or ""),
            head_ref=str(dig(data, "head", "ref") or ""),
            head_repo=dig(data, "head", "repo", "full_name"),
            base_sha=str(dig(data, "base", "sha") or ""),
            base_ref=str(dig(data, "base", "ref") or ""),
            labels=tuple(str(dig(label, "name")).lower() for label in dig(data, "labels") or ()),
            updated_at=str(dig(data, "updated_at") or ""),
        )


class GitHubApi:
    """Use it in a `with` block, which closes its connections. All its requests together get `seconds`."""

    def __init__(self, env: Mapping[str, str], repo: str, token: str, seconds: float = DEADLINE_SECONDS) -> None:
        self._root = (env.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")
        self._env = env
        self._repo = f"{self._root}/repos/{repo}"
        self._token = token
        self._deadline = time.monotonic() + seconds
        self._resources = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def pull(self, number: int) -> PullRequest:
        if (pull := PullRequest.of(self.request("GET", f"/pulls/{number}"), number)) and pull.head_sha:
            return pull
        raise GitHubError(f"GitHub's answer does not describe pull request {number}")

    def pull_request_runs(self, commit: str) -> Iterator[Any]:
        """The workflow runs that `pull_request` events started for this commit. It needs `actions: read`."""
        return self.pages("/actions/runs", urlencode({"head_sha": commit, "event": "pull_request"}), "workflow_runs")

    def download(self, path: str) -> bytes:
        """A file of the repository, such as an artifact. GitHub redirects to it, and the token stays behind."""

        def fetch() -> bytes:
            response, content = self._send("GET", self._repo + path, None)
            if not response.is_success:
                _parse(response, content)  # raises the error that it describes
            return content

        return self.retrying(lambda error: error.transient or error.retry_after is not None, TRIES)(fetch)

    def login(self) -> str | None:
        """The login of the token's owner. None for an app's token, such as the job's own, which may not ask for it."""
        user = self._request_if_allowed("GET", f"{self._root}/user")
        return None if user is None else str(dig(user, "login"))

    def signature(self, comment_id: int) -> str:
        """A signature that only this token's holder can compute, and that is valid for only this comment."""
        return hmac.new(self._token.encode(), f"gate comment {comment_id}".encode(), "sha256").hexdigest()[:32]

    def query(self, query: str, **variables: Any) -> Any:
        """The data of a GraphQL query, or None if the server has no GraphQL or refuses the query."""
        url, body = self._env.get("GITHUB_GRAPHQL_URL"), {"query": query, "variables": variables}
        return dig(self._request_if_allowed("POST", url, body), "data") if url else None

    def request(self, method: str, path: str, body: Any = None) -> Any:
        """`path` is relative to the repository. A POST is tried once: a lost answer may hide a write."""
        return self._request_with_retries(method, self._repo + path, body, 1 if method == "POST" else TRIES)[0]

    def pages(self, path: str, query: str = "", key: str | None = None) -> Iterator[Any]:
        """Yields the items of every page. The list is the answer itself, or the value under `key`."""
        query = f"{query}&per_page=100".lstrip("&")
        requested = set()
        while query and query not in requested:
            requested.add(query)
            data, next_link = self._request_with_retries("GET", f"{self._repo}{path}?{query}")
            items = dig(data, key) if key else data
            if not isinstance(items, list):
                raise GitHubError(f"GitHub's answer for {path} is not a list")
            yield from items
            query = urlsplit(next_link).query  # only the link's query, so that the token goes to no other host

    def retrying(self, should_retry: Callable[[GitHubError], bool], tries: float = math.inf) -> Retrying:
        """Retries the errors that `should_retry` accepts, unless the wait would end after the deadline."""
        return Retrying(
            retry=retry_if_exception(lambda error: isinstance(error, GitHubError) and should_retry(error)),
            wait=Backoff(),
            stop=lambda state: (
                state.attempt_number >= tries or time.monotonic() + state.upcoming_sleep >= self._deadline
            ),
            reraise=True,
        )

    def _request_if_allowed(self, method: str, url: str, body: Any = None) -> Any:
        try:
            return self._request_with_retries(method, url, body)[0]
        except GitHubError as error:
            if error.status in (401, 403, 404):
                return None
            raise

    def _request_with_retries(self, method: str, url: str, body: Any = None, tries: int = TRIES) -> tuple[Any, str]:
        """Returns the answer's JSON and the link to the next page."""
        errors: Counter[str] = Counter()

        def should_retry(error: GitHubError) -> bool:
            if error.retry_after is not None:  # GitHub stored nothing, so even a POST can be sent again
                errors["rate limit"] += 1
                return errors["rate limit"] <= TRIES
            errors["other"] += 1
            return error.transient and errors["other"] < tries

        return self.retrying(should_retry)(lambda: _parse(*self._send(method, url, body)))

    @cached_property
    def _client(self) -> "httpx.Client":
        import httpx

        headers = {
            "Authorization": f"Bearer {self._token}",
            "Accept": "application/vnd.github+json",
            "User-Agent": f"agent-gate/{__version__}",
        }
        client = httpx.Client(
            headers=headers,
            timeout=_REQUEST_SECONDS,
            follow_redirects=True,  # httpx drops the token from a redirect that leaves the server
            proxy=proxy_for(self._root, self._env),
            verify=ssl_context(self._env),
            trust_env=False,
        )
        return self._resources.enter_context(client)

    def _send(self, method: str, url: str, body: Any) -> "tuple[httpx.Response, bytes]":
        """Sends from a thread that can be abandoned. httpx's timeouts cover neither a trickling answer nor slow DNS."""

        def fetch() -> "tuple[httpx.Response, bytes]":
            with self._client.stream(method, url, json=body) as response:
                content = bytearray()
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > _MOST_BYTES:
                        raise ValueError(f"its answer is over {_MOST_BYTES // 1_000_000} MB")
            return response, bytes(content)

        seconds = min(_REQUEST_SECONDS, self._deadline - time.monotonic())
        if seconds <= 0:
            raise GitHubError("there was no time left to ask GitHub")
        try:
            return in_background(fetch).result(seconds)
        except TimeoutError:
            self._deadline = min(self._deadline, time.monotonic() + _REQUEST_SECONDS)  # one more try, and no more
            raise GitHubError(f"GitHub did not answer within {seconds:.0f} s", transient=True) from None
        except Exception as error:
            cause = one_line(str(error)) or type(error).__name__
            raise GitHubError(f"no answer from GitHub ({cause})", transient=True) from error


def _rate_limit(response: "httpx.Response", content: bytes) -> float | None:
    """Seconds to wait, or None if the answer is not a rate limit. A 403 is a rate limit only if it says so."""
    if response.status_code not in (403, 429):
        return None
    if (wait := retry_after(response.headers)) is not None:
        return wait
    reset = response.headers.get("x-ratelimit-reset", "")
    if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(0.0, float(reset) - time.time()) + 1
    return 60.0 if response.status_code == 429 or b"rate limit" in content.lower() else None


def _parse(response: "httpx.Response", content: bytes) -> tuple[Any, str]:
    if (wait := _rate_limit(response, content)) is not None:
        raise GitHubError(f"GitHub's rate limit is reached, and it asks us to wait {wait:,.0f} s", retry_after=wait)
    status = response.status_code
    try:
        data = None if status == 204 else json.loads(content)
    except (ValueError, RecursionError):
        if response.is_success:
            raise GitHubError("GitHub's answer is not JSON", transient=True) from None
        data = None
    if response.is_success:
        return data, response.links.get("next", {}).get("url", "")
    said = f" ({one_line(str(message))})" if (message := dig(data, "message")) else ""
    raise GitHubError(f"GitHub answered {status}{said}", status, transient=status >= 500)
