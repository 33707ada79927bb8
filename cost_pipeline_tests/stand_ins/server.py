"""A loopback HTTP server for stand-ins: routes, recorded requests, latency and planned faults."""

import json
import re
import socket
import threading
import time
import traceback
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))


@dataclass
class Reply:
    body: object = b""
    """Bytes and text are sent as they are; anything else as JSON."""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


DROP = Reply(status=0)
"""Closes the connection with no answer."""


@dataclass
class _Fault:
    reply: Reply
    times: float
    pattern: str
    after_handling: bool


def route(method, pattern):
    """Mark a method as a handler. It gets the request, then the path's groups, unquoted."""

    def mark(handler):
        handler.routes = [*getattr(handler, "routes", ()), (method, re.compile(pattern))]
        return handler

    return mark


class StandIn:
    """Subclass it, add `@route` handlers, and use it in a `with` block."""

    def __init__(self):
        self.requests = []
        self.latency = 0.0
        self.most_concurrent = 0
        self._in_flight = 0
        self._faults = []
        self._crashes = []
        self._book = threading.Lock()
        self._routes = [
            (method, pattern, getattr(self, name))
            for name in dir(type(self))
            for method, pattern in getattr(getattr(type(self), name), "routes", ())
        ]

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        assert not self._crashes, "The stand-in itself failed:\n" + self._crashes[0]

    def fail(self, reply, times=1, on="", after_handling=False):
        """Answer the next requests whose `METHOD path` matches `on` with `reply`.

        With `after_handling` the request takes effect first, as when only the answer is lost.
        """
        self._faults.append(_Fault(reply, times, on, after_handling))

    def reset(self):
        """Forget requests, faults and latency, so that tests can share one server."""
        self.requests.clear()
        self._faults.clear()
        self.latency = self.most_concurrent = 0

    def refuse(self, request):
        """Override to check credentials: a reply from here ends the request."""

    def not_found(self, request):
        return Reply({"message": f"No route for {request.method} {request.path}"}, 404)

    def answer(self, request):
        with self._book:
            self.requests.append(request)
            self._in_flight += 1
            self.most_concurrent = max(self.most_concurrent, self._in_flight)
            fault = self._take_fault(f"{request.method} {request.path}")
        try:
            time.sleep(self.latency)
            if fault and not fault.after_handling:
                return fault.reply
            reply = self.refuse(request) or self._dispatch(request)
            return fault.reply if fault else reply
        except Exception:
            self._crashes.append(traceback.format_exc())
            return Reply({"message": self._crashes[-1]}, 418)
        finally:
            with self._book:
                self._in_flight -= 1

    def _take_fault(self, line):
        for fault in self._faults:
            if fault.times > 0 and re.search(fault.pattern, line):
                fault.times -= 1
                return fault
        return None

    def _dispatch(self, request):
        for method, pattern, handler in self._routes:
            if method == request.method and (found := pattern.fullmatch(request.path)):
                reply = handler(request, *(part and unquote(part) for part in found.groups()))
                return reply if isinstance(reply, Reply) else Reply(reply)
        return self.not_found(request)


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        """A client that hangs up is no fault of the stand-in."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        address = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        query = dict(parse_qsl(address.query, keep_blank_values=True))
        reply = self.server.stand_in.answer(
            Request(self.command, address.path, query, self.headers, body)
        )
        if reply is DROP:
            self.connection.shutdown(socket.SHUT_RDWR)
            self.close_connection = True
            return
        content, headers = reply.body, dict(reply.headers)
        if not isinstance(content, bytes | str):
            content = json.dumps(content)
            headers.setdefault("Content-Type", "application/json")
        content = content.encode() if isinstance(content, str) else content
        self.send_response(reply.status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def log_message(self, *_):
        pass
