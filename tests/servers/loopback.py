"""A loopback HTTP server that keeps the requests that it gets, and answers them with a function."""

import contextlib
import select
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Seen:
    method: str
    target: str
    headers: dict  # names in lower case
    body: bytes
    connection: int
    hung_up: bool = False


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def take(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.seen = Seen(self.command, self.path, headers, body, self.client_address[1])
        self.server.seen.append(self.seen)
        try:
            self.server.answer(self)
        except ConnectionError:
            self.hang_up()

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = take

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, body="", status=200, headers=None):
        body = body if isinstance(body, bytes) else body.encode()
        self.begin(status, {"Content-Length": len(body)} | (headers or {}))
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def hang_up(self):
        self.close_connection = True

    def pause(self, seconds):
        """Raises ConnectionError if the client leaves. It is silent, so readable means closed."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.seen.hung_up = bool(select.select([self.connection], [], [], min(left, 0.05))[0])
            if self.seen.hung_up or self.server.closing:
                raise ConnectionError

    def stall(self):
        """Until the client closes the connection."""
        with contextlib.suppress(ConnectionError):
            self.pause(float("inf"))
        self.hang_up()


class Loopback(ThreadingHTTPServer):
    """Each answer is a function of the Exchange, or a body. The last one repeats."""

    exchange_class = Exchange

    def __init__(self, *answers, port=0):
        super().__init__(("127.0.0.1", port), self.exchange_class)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.seen, self.closing = list(answers), [], False

    def answer(self, exchange):
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        return answer(exchange) if callable(answer) else exchange.reply(answer)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing = True
        self.shutdown()
        self.server_close()
