"""The proxy and the certificate authorities that an environment names."""

import re
import ssl
import urllib.request
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import urlsplit

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class UnreadableCertificates(OSError):
    """The file that SSL_CERT_FILE names is missing, or holds no certificates."""


def proxy_for(address: str, env: Mapping[str, str]) -> str | None:
    """The proxy's URL from HTTP_PROXY, HTTPS_PROXY or ALL_PROXY. None for loopback and for hosts in NO_PROXY."""

    def setting(name: str) -> str:
        return env.get(name, env.get(name.upper(), ""))

    url = urlsplit(address)
    proxy = setting(f"{url.scheme}_proxy") or setting("all_proxy")
    if not proxy or url.hostname in _LOOPBACK:
        return None
    exempt = {"no": re.sub(r"\w+://", "", setting("no_proxy"))}
    hosts = (url.hostname or "", url.netloc.rpartition("@")[2])  # an entry may name a port
    if any(urllib.request.proxy_bypass_environment(host, exempt) for host in hosts):  # type: ignore[attr-defined]
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def ssl_context(env: Mapping[str, str]) -> ssl.SSLContext:
    """Trusts SSL_CERT_FILE, or else SSL_CERT_DIR, or else certifi's bundle. Raises UnreadableCertificates."""
    try:
        return _load_certificates(env.get("SSL_CERT_FILE"), env.get("SSL_CERT_DIR"))
    except OSError as error:
        raise UnreadableCertificates(f"SSL_CERT_FILE cannot be read: {error.strerror or error}") from error


def tls_remedy(error: BaseException | None) -> str | None:
    """What to do if a connection failed over its certificates or its encryption. None for any other cause."""
    while error:
        if isinstance(error, UnreadableCertificates):
            return "point it at a file of certificates in PEM format, or unset it"
        if isinstance(error, ssl.SSLCertVerificationError):
            return "its certificate is not trusted; if it is from an authority of your own, name that in SSL_CERT_FILE"
        if isinstance(error, ssl.SSLError) and error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
            return "it does not speak TLS, so try http://"
        error = error.__cause__ or error.__context__
    return None


@lru_cache(maxsize=8)  # loading a bundle takes tens of milliseconds
def _load_certificates(file: str | None, folder: str | None) -> ssl.SSLContext:
    import certifi

    if folder and not file:
        return ssl.create_default_context(capath=folder)
    return ssl.create_default_context(cafile=file or certifi.where())
