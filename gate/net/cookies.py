"""The cookies of one conversation.

They are kept in the standard library's jar. The one in aiohttp changes the quotes of a value, sends only one of two
cookies that share a name, and keeps a cookie that the server has deleted by dating it 1 January 1970.
"""

from http.cookiejar import CookieJar
from types import SimpleNamespace
from urllib.request import Request


class Cookies:
    def __init__(self) -> None:
        self._jar = CookieJar()

    def store(self, url: str, set_cookie: list[str]) -> None:
        """Takes the Set-Cookie headers of the response from `url`."""
        headers = SimpleNamespace(get_all={"Set-Cookie": set_cookie}.get)
        self._jar.extract_cookies(SimpleNamespace(info=lambda: headers), Request(url))  # type: ignore[arg-type]

    def header_for(self, url: str) -> str | None:
        request = Request(url)
        self._jar.add_cookie_header(request)
        return request.get_header("Cookie")
