"""Stops, before it leaves the process, any HTTP request that could change something."""

import json
import re
from urllib.parse import urlsplit

import httpx
import requests
import sqlglot
from sqlglot import exp

_SIGN_IN = r".*(/token|:generateAccessToken|:generateIdToken)"
_JOBS = r".*/bigquery/v2/projects/[^/]+/jobs"
_STATEMENTS = "/api/2.0/sql/statements"
# Only for a query that we started: its id comes from nowhere else.
_CANCEL = rf"({_JOBS}|{_STATEMENTS})/[^/]+/cancel"


class WouldWriteError(AssertionError):
    pass


def forbid_writes(monkeypatch):
    """Every client of ours sends through one of these two methods."""
    by_requests, by_httpx = requests.adapters.HTTPAdapter.send, httpx.HTTPTransport.handle_request

    def send(adapter, request, **options):
        _require_read(request.method, request.url, request.body)
        return by_requests(adapter, request, **options)

    def handle_request(transport, request):
        _require_read(request.method, str(request.url), request.read())
        return by_httpx(transport, request)

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send)
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", handle_request)


def _require_read(method, url, body):
    __tracebackhide__ = True
    address = urlsplit(url)
    if method != "GET" and not (method == "POST" and _only_reads(address.path.rstrip("/"), body)):
        raise WouldWriteError(f"A {method} to {address.hostname} was stopped.")


def _only_reads(path, body):
    if re.fullmatch(_JOBS, path):
        job = json.loads(body)["configuration"]
        query = job.get("query", {})
        is_plain = "destinationTable" not in query and _is_select(query.get("query"), "bigquery")
        return job.get("dryRun") or is_plain
    if path == _STATEMENTS:
        return _is_select(json.loads(body)["statement"], "databricks")
    is_empty_message = path.startswith("/services/") and body == b"{}"
    return is_empty_message or re.fullmatch(f"{_SIGN_IN}|{_CANCEL}", path)


def _is_select(sql, dialect):
    statements = sqlglot.parse(sql or "", dialect)
    return all(isinstance(s, exp.Select) and not s.find(exp.DML, exp.Into) for s in statements)
