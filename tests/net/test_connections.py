import base64
import gzip
import shutil
import ssl
import subprocess

import pytest

from tests.support.bots import case, served
from tests.support.server import Response


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_https_needs_a_trusted_certificate(project, serve, tmp_path):
    project.own_process = True
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = serve(lambda _: {"reply": "ok"})
    accept = server.get_request

    def accept_securely():
        connection, address = accept()
        return context.wrap_socket(connection, server_side=True), address

    server.get_request = accept_securely
    project.write({**served(server.url.replace("http", "https")), "cases/a.yaml": case("a")})
    untrusted = project.run()
    assert (untrusted.code, server.requests) == (3, [])
    assert "certificate verify failed" in untrusted.stdout
    assert project.run(env={"SSL_CERT_FILE": str(certificate)}).code == 0


def test_goes_through_the_proxy_of_the_environment(project, serve):
    proxy = serve(lambda _: {"reply": "ok"})
    project.write({**served("http://127.0.0.2:9/chat"), "cases/a.yaml": case("a")})
    assert project.run(env={"HTTP_PROXY": proxy.url}).code == 0
    assert [asked.path for asked in proxy.requests] == ["http://127.0.0.2:9/chat"]


def test_a_login_in_the_url_and_a_chunked_compressed_answer(project, serve):
    body = gzip.compress(b'{"reply": "ok"}')
    chunks = [b"%x\r\n%s\r\n" % (len(piece), piece) for piece in (body[:9], body[9:], b"")]
    server = serve(
        lambda _: Response(iter(chunks), headers={"content-encoding": "gzip", "transfer-encoding": "chunked"})
    )
    project.write({**served(server.url.replace("//", "//me:p%40ss@")), "cases/a.yaml": case("a")})
    assert project.run().code == 0
    assert server.requests[0].headers["authorization"] == "Basic " + base64.b64encode(b"me:p@ss").decode()
