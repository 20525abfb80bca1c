"""Serves a folder on loopback, with a delay for each request and limited bandwidth: server.py FOLDER.

It prints its port. Each line on its input, `LATENCY_SECONDS TOTAL_BYTES_PER_SECOND CONNECTIONS_TO_FILL_IT`, sets the
limits, and is answered with the bytes and the requests since the last one.
"""

import os
import re
import socketserver
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

CHUNK_BYTES = 1 << 18


class Line:
    """What all connections share."""

    latency, total, each = 0.0, float("inf"), float("inf")
    sent = requests = 0
    free_at, lock = 0.0, threading.Lock()


class Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(OSError):
            while request := b"".join(iter(lambda: self.rfile.readline().strip(b"\r\n") + b" ", b" ")).decode():
                Line.requests += 1
                time.sleep(Line.latency)
                self.answer(request)

    def answer(self, request: str) -> None:
        method, target = request.split()[:2]
        if not (path := Path(sys.argv[1] + unquote(target))).is_file():
            self.wfile.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
            return
        status, wanted = path.stat(), re.search(r"(?i)range: bytes=(\d+)-(\d*)", request)
        first = int(wanted[1]) if wanted else 0
        end = min(int(wanted[2]) + 1, status.st_size) if wanted and wanted[2] else status.st_size
        head = f"206 Partial\r\nContent-Range: bytes {first}-{end - 1}/{status.st_size}" if wanted else "200 OK"
        more = f'Content-Length: {end - first}\r\nAccept-Ranges: bytes\r\nETag: "{status.st_mtime_ns}"'
        self.wfile.write(f"HTTP/1.1 {head}\r\n{more}\r\n\r\n".encode())
        if method == "GET":
            self.send(path, first, end)

    def send(self, path: Path, at: int, end: int) -> None:
        with open(path, "rb", buffering=0) as file:
            due = time.perf_counter()
            while size := min(CHUNK_BYTES, end - at):
                with Line.lock:
                    Line.sent += size
                    Line.free_at = max(Line.free_at, time.perf_counter()) + size / Line.total
                    due = max(due + size / Line.each, Line.free_at)
                time.sleep(max(0, due - time.perf_counter()))
                stop = at + size
                while at < stop:
                    at += os.sendfile(self.connection.fileno(), file.fileno(), at, stop - at)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 1024


if __name__ == "__main__":
    server = Server(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_address[1], flush=True)
    for limits in sys.stdin:
        Line.latency, Line.total, connections = map(float, limits.split())
        print(Line.sent, Line.requests, flush=True)
        Line.each, Line.sent, Line.requests = Line.total / connections, 0, 0
