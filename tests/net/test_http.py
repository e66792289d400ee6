import base64
import gzip
import itertools
import shutil
import socket
import socketserver
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import gate
from gate.integrations.github.api import GitHubApi
from tests.support.bots import case, config, in_repo, served, suite
from tests.support.model import model
from tests.support.project import clean_env
from tests.support.server import HANG_UP, Response, unused_url

# A loopback address that gate does not treat as one, so that requests to it can go through a proxy.
ELSEWHERE = "127.0.0.2"


def ok(_):
    return {"reply": "ok"}


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


def run(project, url, cases=None, env=None, **agent):
    files = {**config(agent={"type": "http", "url": url, **agent}), "cases/a.yaml": cases or case("a")}
    return project.write(files).run(env=env)


def langfuse_env(url):
    return {"LANGFUSE_BASE_URL": url, "LANGFUSE_PUBLIC_KEY": "pk-lf-public", "LANGFUSE_SECRET_KEY": "sk-lf-secret"}


def first_error(result):
    error = result.trials[0]["error"]
    return error["kind"], error["message"]


@pytest.fixture
def tls(tmp_path):
    """A server's context. Its certificate is `authorities/own.pem` in tmp_path, a folder fit for SSL_CERT_DIR."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl to make a certificate")
    key, certificate = tmp_path / "key.pem", tmp_path / "authorities" / "own.pem"
    certificate.parent.mkdir()
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext"
    names = f"subjectAltName=IP:127.0.0.1,IP:{ELSEWHERE}"
    subprocess.run([*command.split(), names, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    subprocess.run(["openssl", "rehash", certificate.parent], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


def test_https_needs_a_trusted_certificate(project, serve, tls, tmp_path):
    project.own_process = True  # the command changes SSL_CERT_FILE in its own process as it starts
    server = serve(ok, tls=tls)
    untrusted = run(project, server.url)
    assert (untrusted.code, first_error(untrusted)[0], server.requests) == (3, "unreachable", [])
    assert "certificate verify failed" in untrusted.stdout
    assert first_error(untrusted)[1].endswith("name that in SSL_CERT_FILE")
    assert run(project, server.url, env={"SSL_CERT_FILE": str(tmp_path / "authorities/own.pem")}).code == 0
    assert run(project, server.url, env={"SSL_CERT_DIR": str(tmp_path / "authorities")}).code == 0
    missing = run(project, server.url, env={"SSL_CERT_FILE": str(tmp_path / "missing.pem")})
    assert (missing.code, first_error(missing)[0]) == (3, "unreachable")


def test_a_model_is_trusted_by_the_same_certificates(project, serve, tls, tmp_path):
    server = serve(model(lambda _: "ok"), tls=tls)
    agent = {"type": "prompt", "model": "m", "base_url": server.url, "prompt": "prompt.md"}
    project.write({**config(agent=agent), "prompt.md": "Help.", "cases/a.yaml": case("a")})
    untrusted = project.run()
    assert (untrusted.code, first_error(untrusted)[0], server.requests) == (3, "unreachable", [])
    assert first_error(untrusted)[1].endswith("name that in SSL_CERT_FILE")
    assert project.run(env={"SSL_CERT_FILE": str(tmp_path / "authorities/own.pem")}).code == 0
    missing = project.run(env={"SSL_CERT_FILE": str(tmp_path / "missing.pem")})
    assert "SSL_CERT_FILE cannot be read" in first_error(missing)[1]


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy", "ALL_PROXY"])
def test_goes_through_the_proxy_of_the_environment(project, serve, variable):
    proxy, agent = serve(ok), serve(ok, host=ELSEWHERE)
    assert run(project, f"{agent.url}/chat", env={variable: proxy.url.replace("http://", "me:secret@")}).code == 0
    assert ([asked.path for asked in proxy.requests], agent.requests) == ([f"{agent.url}/chat"], [])
    assert proxy.requests[0].headers["proxy-authorization"] == basic("me:secret")


@pytest.mark.parametrize(
    ("host", "no_proxy"), [("127.0.0.1", ""), (ELSEWHERE, f"example.com, {ELSEWHERE}"), (ELSEWHERE, "{url}")]
)
def test_loopback_and_no_proxy_are_reached_directly(project, serve, host, no_proxy):
    proxy, agent = serve(ok), serve(ok, host=host)
    assert run(project, agent.url, env={"HTTP_PROXY": proxy.url, "NO_PROXY": no_proxy.format(url=agent.url)}).code == 0
    assert (len(proxy.requests), len(agent.requests)) == (0, 1)


def test_https_is_tunnelled_through_the_proxy(project, serve, tls, tmp_path):
    agent, heads = serve(ok, host=ELSEWHERE, tls=tls), []

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def tunnel(client, *_):
        heads.append(client.recv(65536).decode())
        with socket.create_connection(agent.server_address) as upstream:
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=copy, args=(upstream, client), daemon=True).start()
            copy(client, upstream)

    with socketserver.TCPServer(("127.0.0.1", 0), tunnel) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        env = {
            "HTTPS_PROXY": f"http://127.0.0.1:{proxy.server_address[1]}",
            "SSL_CERT_DIR": str(tmp_path / "authorities"),
        }
        assert run(project, agent.url, env=env, headers={"X-Key": "for-the-agent"}).code == 0
    assert heads[0].startswith(f"CONNECT {ELSEWHERE}:{agent.server_port} ")
    assert "for-the-agent" not in heads[0]


def test_a_proxy_that_cannot_be_used_makes_the_agent_unreachable(project, serve):
    url = serve(ok, host=ELSEWHERE).url.replace("http", "https")
    refusing = serve(lambda _: Response("", 407)).url
    reasons = {
        refusing: "407 Proxy Authentication Required",
        unused_url(): "connection refused",
        unused_url().replace("http", "socks5"): "the proxy in the environment is not an HTTP one",
    }
    for proxy, reason in reasons.items():
        message = f"cannot connect to {url} ({reason}); check that the agent is running there"
        assert first_error(run(project, f"{url}/private", env={"HTTPS_PROXY": proxy})) == ("unreachable", message)


def test_runs_in_several_threads_use_the_proxy_and_certificates_of_their_own_env(project, serve, tls, tmp_path):
    proxies = [serve(ok), serve(ok)]
    project.write({**served("${URL}"), "cases/a.yaml": case("a")})
    direct, secure = serve(ok, host=ELSEWHERE), serve(ok, tls=tls)
    envs = [
        *({"URL": direct.url, "HTTP_PROXY": proxy.url} for proxy in proxies),
        {"URL": direct.url},
        {"URL": secure.url, "SSL_CERT_DIR": str(tmp_path / "authorities")},
        {"URL": secure.url},
    ]
    with ThreadPoolExecutor(len(envs)) as threads:
        codes = list(threads.map(lambda env: gate.run(project.path, env=clean_env(env)).exit_code, envs))
    assert codes == [0, 0, 0, 0, 3]
    assert [len(server.requests) for server in (*proxies, direct, secure)] == [1, 1, 1, 1]


def test_models_github_and_langfuse_use_the_proxy_of_their_own_env(project, serve):
    answer = model(lambda _: "ok")
    proxy = serve(lambda asked: answer(asked) if "/chat" in asked.path else Response("", 401))
    server = serve(ok, host=ELSEWHERE)
    agent = {"type": "prompt", "model": "m", "base_url": server.url, "prompt": "prompt.md"}
    project.write({**config(agent=agent), "prompt.md": "Help.", "cases/a.yaml": case("a")})
    env = clean_env({"HTTP_PROXY": proxy.url, "GITHUB_API_URL": server.url, **langfuse_env(server.url)})
    assert gate.run(project.path, env=env).exit_code == 0
    with GitHubApi(env, "a/b", "token") as api:
        api.login()
    paths = {asked.path.removeprefix(server.url) for asked in proxy.requests}
    assert paths >= {"/chat/completions", "/api/public/health", "/user"}
    assert server.requests == []


def test_github_and_langfuse_use_the_certificates_of_their_own_env(project, serve, tls, tmp_path):
    server = serve(lambda _: Response("", 401), tls=tls)
    project.write({**served(serve(ok).url), "cases/a.yaml": case("a")})
    trust = {"SSL_CERT_DIR": str(tmp_path / "authorities")}
    env = clean_env({**trust, "GITHUB_API_URL": server.url, **langfuse_env(server.url)})
    assert gate.run(project.path, env=env).exit_code == 0
    with GitHubApi(env, "a/b", "token") as api:
        api.login()
    assert {asked.path for asked in server.requests} >= {"/api/public/health", "/user"}


def test_ipv6(project, serve):
    try:
        server = serve(ok, host="::1")
    except OSError:
        pytest.skip("needs IPv6 on loopback")
    assert run(project, server.url, env={"ALL_PROXY": unused_url()}).code == 0
    assert server.requests[0].headers["host"] == f"[::1]:{server.server_port}"


def test_a_login_in_the_url_and_a_chunked_compressed_answer(project, serve):
    body = gzip.compress(b'{"reply": "ok"}')
    chunks = [b"%x\r\n%s\r\n" % (len(piece), piece) for piece in (body[:9], body[9:], b"")]
    server = serve(
        lambda _: Response(iter(chunks), headers={"content-encoding": "gzip", "transfer-encoding": "chunked"})
    )
    url = server.url.replace("//", "//me:p%40ss%E2%82%AC@")
    assert run(project, url).code == 0
    assert run(project, url, headers={"Authorization": "Bearer mine"}).code == 0
    assert [asked.headers["authorization"] for asked in server.requests] == [basic("me:p@ss€"), "Bearer mine"]


def test_netrc_is_not_read(project, serve, tmp_path):
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login me password made-up\n")
    server = serve(ok)
    assert run(project, server.url, env={"HOME": str(tmp_path), "NETRC": str(tmp_path / ".netrc")}).code == 0
    assert "authorization" not in server.requests[0].headers


def test_the_url_is_sent_as_typed_but_for_what_cannot_be_sent(project, serve):
    server = serve(ok)
    assert run(project, server.url + "/a%2fb/%7E%41/é x?sig=a%2Fb%3d+c&list=[1|2]&q=é x#part").code == 0
    assert server.requests[0].path == "/a%2fb/%7E%41/%C3%A9%20x?sig=a%2Fb%3d+c&list=[1|2]&q=%C3%A9%20x"


def test_a_header_with_a_line_break_is_not_sent(project, serve):
    server = serve(ok)
    kind, message = first_error(run(project, server.url, headers={"X-Note": "one\ntwo"}))
    assert (kind, server.requests) == ("rejected", [])
    assert message.endswith("; check the agent's url and headers")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_cookies_go_back_as_they_were_set_and_last_for_one_conversation(project, serve, host):
    cookies = {"plain": "id=a/b+c==", "quoted": 'id="a b"'}
    server = serve(lambda asked: Response({"reply": "ok"}, headers={"set-cookie": cookies[asked.json["message"]]}))
    cases = suite(*({"name": name, "turns": [name, name], "expect": {"contains": "ok"}} for name in cookies))
    project.write({**served(server.url.replace("127.0.0.1", host), limits={"concurrency": 1}), "cases/a.yaml": cases})
    assert project.run().code == 0
    sent = [asked.headers.get("cookie") for asked in server.requests]
    assert sent == [None, cookies["plain"], None, cookies["quoted"]]


def test_cookies_are_kept_by_path_and_can_be_deleted(project, serve):
    deletion = "id=; Path=/; Expires=Thu, 01 Jan 1970 00:00:00 GMT"
    turns = ["id=1; Path=/", "id=2; Path=/chat", deletion, "last=1"]
    server = serve(lambda asked: Response({"reply": "ok"}, headers={"set-cookie": asked.json["message"]}))
    cases = {"turns": turns, "expect": {"contains": "ok"}}
    assert project.write({**served(server.url + "/chat"), "cases/a.yaml": cases}).run().code == 0
    assert [asked.headers.get("cookie") for asked in server.requests] == [None, "id=1", "id=2; id=1", "id=2"]


def test_a_redirect_is_not_followed(project, serve):
    server = serve(lambda _: Response("", 307, {"location": "/new"}))
    message = "the agent answered 307; redirects are not followed, so use /new"
    assert first_error(run(project, server.url)) == ("rejected", message)
    assert {asked.path for asked in server.requests} == {"/"}


def test_long_or_many_headers_and_other_charsets_are_read(project, serve):
    def respond(asked):
        charset = asked.json["message"]
        headers = {"content-type": f"application/json; charset={charset}", "x-long": "x" * 30_000}
        headers |= {f"x-{number}": "1" for number in range(200)}
        return Response('{"reply": "olé"}'.encode("utf-8" if charset == "made-up" else charset), headers=headers)

    cases = suite(*(case(charset, expect={"equals": "olé"}) for charset in ("latin-1", "made-up")))
    assert run(project, serve(respond).url, cases).code == 0


def test_endless_and_broken_answers_are_errors(project, serve):
    stream = {"content-type": "text/event-stream"}
    answers = {
        "body": lambda: Response(itertools.repeat(b" " * 65536)),
        "line": lambda: Response(itertools.repeat(b"x" * 65536), headers=stream),
        "comments": lambda: Response(itertools.repeat(b":" * 65535 + b"\n"), headers=stream),
        "compressed": lambda: Response(gzip.compress(b" " * 3_000_000), headers={"content-encoding": "gzip"}),
        "refusal": lambda: Response(itertools.repeat(b"no " * 10_000), 400),
        "short": lambda: Response(iter([b'{"reply": "ok"}']), headers={"content-length": 99}),
        "chunks": lambda: Response(iter([b"1\r\n{\r\n"]), headers={"transfer-encoding": "chunked"}),
    }
    result = run(project, serve(lambda asked: answers[asked.json["message"]]()).url, suite(*answers))
    errors = {trial["case_id"].partition("::")[2]: trial["error"] for trial in result.trials}
    for name, megabytes in {"body": 2, "line": 2, "comments": 40, "compressed": 2}.items():
        assert errors[name]["message"] == f"the reply is larger than the limit of {megabytes} MB"
    kinds = [errors[name]["kind"] for name in ("refusal", "short", "chunks")]
    assert kinds == ["rejected", "unavailable", "unavailable"]
    assert "was lost (Not enough data" in errors["short"]["message"]


def test_a_malformed_chunk_is_an_error(project, serve):
    """aiohttp reports one only if it arrives together with the headers. Otherwise the trial's timeout ends the wait."""
    server = serve(lambda _: Response(iter([b"not a chunk\r\n"]), headers={"transfer-encoding": "chunked"}))
    result = project.write({**served(server.url, limits={"timeout": 0.5}), "cases/a.yaml": case("a")}).run()
    assert first_error(result)[0] in ("unavailable", "timeout")


def test_connections_are_not_limited(project, serve):
    together = threading.Barrier(120, timeout=60)
    server = serve(lambda asked: (together.wait(), ok(asked))[1])
    project.write({**served(server.url, limits={"concurrency": 120}), "cases/a.yaml": suite(*map(str, range(120)))})
    assert (project.run().code, len(server.requests)) == (0, 120)


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_request_on_a_kept_connection_is_not_repeated_when_that_closes(project, serve, method):
    """A rasa agent uses both methods. Each conversation's first request opens the connection, and is answered."""
    seen = []

    def respond(asked):
        sender = asked.json["sender"] if asked.body else asked.path.split("/")[2]
        seen.append((sender, asked.method))
        is_first = [name for name, _ in seen].count(sender) == 1
        return HANG_UP if asked.method == method and not is_first else [] if asked.body else {"events": []}

    url = serve(respond).url
    message = f"the connection to {url} was lost (it was closed without an answer)"
    assert first_error(run(project, url, type="rasa")) == ("unavailable", message)
    methods = [used for sender, used in seen if sender == seen[0][0]]
    assert methods == (["GET", "POST", "GET"] if method == "GET" else ["GET", "POST"])


def test_aiohttp_is_imported_only_as_far_as_it_is_needed(project, serve):
    project.own_process = True
    env = {"PYTHONPROFILEIMPORTTIME": "1"}
    in_process = project.write(in_repo(suite("a"), {"a": "ok"})).run(env=env)
    assert (in_process.code, "aiohttp" in in_process.stderr) == (0, False)
    assert "aiohttp" not in project.write(served(unused_url())).gate("list", env=env).stderr
    over_http = project.write(served(serve(ok).url)).run(env=env)
    assert [name in over_http.stderr for name in ("aiohttp.client", "aiohttp.web", "httpx")] == [True, False, False]
