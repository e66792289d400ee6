"""A parcel desk that streams its replies and has twelve clerks, so that more users than that must queue."""

import json
import re
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CLERKS = threading.Semaphore(12)


def answer(message: str) -> str:
    if number := re.search(r"PD-\d+", message):
        time.sleep(0.15)  # looks the parcel up
        return f"Parcel {number[0]} is on the van and arrives today."
    return "What is the tracking number?"


class Desk(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))["message"]
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        with CLERKS:
            for word in re.findall(r"\S+\s*", answer(message)):
                time.sleep(0.015)
                self.wfile.write(f"data: {json.dumps({'delta': word})}\n\n".encode())

    def log_message(self, *_: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 512


if __name__ == "__main__":
    Server(("127.0.0.1", int(sys.argv[1])), Desk).serve_forever()
