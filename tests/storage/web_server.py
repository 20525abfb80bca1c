"""An HTTP server on loopback that serves a folder, notes what it is asked, and fails on command."""

import hashlib
import html
import re
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit


class Asked(NamedTuple):
    method: str
    path: str
    query: str
    headers: dict
    sent: int  # bytes of the body


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", headers=(), fault=None):
        target = urlsplit(self.path)
        sent = b"" if self.command == "HEAD" else body[: len(body) // 2] if fault in ("cut", "short") else body
        self.server.asked.append(Asked(self.command, unquote(target.path), target.query, dict(self.headers), len(sent)))
        self.send_response(status)
        length = len(sent if fault == "short" and status == 206 else body)
        for name, value in {"Content-Length": length, **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(sent)
        self.close_connection = fault in ("cut", "short")

    def send_file(self, data, headers, fault=None):
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not wanted or not self.server.serves_ranges:
            return self.answer(200, data, headers, fault)
        first, last = int(wanted[1]), min(int(wanted[2]), len(data) - 1)
        if first >= len(data):
            return self.answer(416, b"", {"Content-Range": f"bytes */{len(data)}"})
        self.answer(
            206, data[first : last + 1], headers | {"Content-Range": f"bytes {first}-{last}/{len(data)}"}, fault
        )

    def serve(self, path, fault):
        if path.is_dir() and not urlsplit(self.path).path.endswith("/"):
            self.answer(301, headers={"Location": urlsplit(self.path).path + "/"})
        elif path.is_dir():
            names = ["../", "?C=M", *(quote(child.name) + "/" * child.is_dir() for child in path.iterdir())]
            page = "".join(f'<a href="{html.escape(name)}">link</a>' for name in names)
            self.answer(200, page.encode(), {"Content-Type": "text/html"}, fault)
        elif path.is_file():
            data = path.read_bytes()
            headers = {"ETag": f'"{hashlib.md5(data).hexdigest()}"', "Last-Modified": time.time()}
            self.send_file(data, headers | ({"Accept-Ranges": "bytes"} if self.server.serves_ranges else {}), fault)
        else:
            self.answer(404)

    def do_GET(self):
        target, server = urlsplit(self.path), self.server
        with server.lock:
            fault = server.fault(self.command, unquote(target.path), target.query)
            server.busy += 1
            server.most_busy = max(server.most_busy, server.busy)
        time.sleep(server.latency_seconds + (1 if fault == "stall" else 0))
        with server.lock:
            server.busy -= 1
        if fault in ("reset", "stall"):
            self.close_connection = True
        elif isinstance(fault, int):
            self.answer(fault)
        else:
            self.serve(server.folder / unquote(target.path).lstrip("/"), fault)

    do_HEAD = do_GET

    def do_PUT(self):
        data, path = self.rfile.read(int(self.headers["Content-Length"])), self.server.folder / unquote(self.path)[1:]
        if fault := self.server.fault("PUT", self.path, ""):
            return self.answer(fault)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        self.answer(201)

    def do_DELETE(self):
        (self.server.folder / unquote(self.path)[1:]).unlink()
        self.answer(204)


class Server(ThreadingHTTPServer):
    """`fault(method, path, query)` gives None, a status, "reset", "stall", "cut" or "short"."""

    request_queue_size = 256

    def __init__(self, folder, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.folder, self.url, self.lock = folder, f"http://127.0.0.1:{self.server_port}", threading.Lock()
        self.asked, self.fault, self.serves_ranges, self.latency_seconds = [], lambda *_: None, True, 0.0
        self.busy = self.most_busy = 0

    def finish_request(self, *arguments):
        with suppress(ConnectionError):
            super().finish_request(*arguments)

    def sent(self, suffix=""):
        return sum(asked.sent for asked in self.asked if asked.path.endswith(suffix))


@contextmanager
def serving(folder, handler=Handler):
    with Server(folder, handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
