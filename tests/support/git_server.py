"""A private repository on loopback, served by git's own HTTP backend."""

import base64
import gzip
import subprocess

from tests.support.github import TOKEN
from tests.support.project import clean_env
from tests.support.server import Response

AUTHORIZATION = "Basic " + base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()


def private_git(folder):
    """A server's `respond`. The repository in `folder` is at /.git, for those who send the job's token."""

    def respond(asked):
        if asked.headers.get("authorization") != AUTHORIZATION:
            return Response("", 401, {"www-authenticate": 'Basic realm="git"'})
        path, _, query = asked.path.partition("?")
        request = {
            "GIT_PROJECT_ROOT": str(folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": asked.headers.get("git-protocol", ""),
            "REQUEST_METHOD": asked.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": asked.headers.get("content-type", ""),
        }
        sent = gzip.decompress(asked.body) if "content-encoding" in asked.headers else asked.body
        answer = subprocess.run(["git", "http-backend"], input=sent, env=clean_env(request), capture_output=True)
        head, _, body = answer.stdout.partition(b"\r\n\r\n")
        return Response(body, headers=dict(line.split(": ", 1) for line in head.decode().split("\r\n")))

    return respond
