"""Buckets on loopback, for the real clients: moto's S3, and the part of Cloud Storage that we use.

Each gives its client an endpoint and dummy credentials, so that nothing looks for real ones.
"""

import email
import json
import logging
import os
import threading
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field

import fsspec.config
import httpx
import pytest
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server

from cost_pipeline_tests.stand_ins.server import Reply, StandIn, route

_NO_DEFAULTS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "GCSFS_NO_TELEMETRY": "true",
    # With this on, gcsfs asks Google's gRPC endpoint what kind of bucket it has.
    "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
}


@contextmanager
def _client_options(protocol, **options):
    """For this process and for those that it starts."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in _NO_DEFAULTS.items():
            patch.setenv(name, value)
        patch.setenv(f"FSSPEC_{protocol.upper()}", json.dumps(options))
        patch.setitem(fsspec.config.conf, protocol, options)
        yield


@dataclass
class S3:
    endpoint: str = ""
    lost_replies: int = 0
    """This many conditional writes take effect, and are answered with a server error."""
    ignores_conditions: bool = False
    before_snapshot: object = None
    """Called in place of storing a snapshot."""
    _moto: object = field(default_factory=lambda: create_backend_app("s3"))

    def new_url(self):
        name = uuid.uuid4().hex
        httpx.put(f"{self.endpoint}/{name}").raise_for_status()
        return f"s3://{name}/state"

    def __call__(self, request, respond):
        if self.ignores_conditions:
            request.pop("HTTP_IF_NONE_MATCH", None)
        is_snapshot = request["REQUEST_METHOD"] == "PUT" and "/snapshots/" in request["PATH_INFO"]
        if self.before_snapshot and is_snapshot:
            self.before_snapshot()
            return _server_error(respond)
        if self.lost_replies and "HTTP_IF_NONE_MATCH" in request:
            self.lost_replies -= 1
            list(self._moto(request, lambda *_: None))
            return _server_error(respond)
        return self._moto(request, respond)


def _server_error(respond):
    respond("500 Internal Server Error", [("Content-Length", "0")])
    return []


@contextmanager
def s3_storage():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    # One request at a time: S3 tests a condition and writes in one step, and moto in two.
    server = make_server("127.0.0.1", 0, storage := S3())
    storage.endpoint = f"http://127.0.0.1:{server.port}"
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    region = {"region_name": "us-east-1"}
    with _client_options(
        "s3", endpoint_url=storage.endpoint, key="dummy", secret="dummy", client_kwargs=region
    ):
        yield storage
    server.shutdown()


class CloudStorage(StandIn):
    """The JSON API, in which `ifGenerationMatch=0` means that the object must not exist."""

    def __init__(self):
        super().__init__()
        self._objects, self._uploads, self._writing = {}, {}, threading.Lock()

    def new_url(self):
        return f"gs://{uuid.uuid4().hex}/state"

    @route("POST", r"/upload/storage/v1/b/([^/]+)/o")
    def upload(self, request, bucket):
        is_new = request.query.get("ifGenerationMatch") == "0"
        if request.query["uploadType"] == "resumable":
            session = uuid.uuid4().hex
            self._uploads[session] = (bucket, request.json["name"], is_new)
            return Reply(headers={"Location": f"{self.url}/sessions/{session}?upload_id=1"})
        head = f"Content-Type: {request.headers['Content-Type']}\n\n".encode()
        about, content = email.message_from_bytes(head + request.body).get_payload()
        name = json.loads(about.get_payload())["name"]
        return self._write(bucket, name, is_new, content.get_payload(decode=True))

    @route("POST", r"/sessions/(\w+)")
    def finish_upload(self, request, session):
        return self._write(*self._uploads[session], request.body)

    @route("GET", r"/storage/v1/b/([^/]+)/o")
    def list_objects(self, request, bucket):
        prefix = request.query.get("prefix", "")
        keys = [key for key in sorted(self._objects) if key[0] == bucket]
        return {"items": [self._about(*key) for key in keys if key[1].startswith(prefix)]}

    @route("GET", r"(?:/download)?/storage/v1/b/([^/]+)/o/(.+)")
    def read(self, request, bucket, name):
        if (content := self._objects.get((bucket, name))) is None:
            return self.not_found(request)
        return content if request.query.get("alt") == "media" else self._about(bucket, name)

    @route("DELETE", r"/storage/v1/b/([^/]+)/o/(.+)")
    def delete(self, request, bucket, name):
        found = self._objects.pop((bucket, name), None) is not None
        return Reply(status=204) if found else self.not_found(request)

    def _write(self, bucket, name, is_new, content):
        with self._writing:
            if is_new and (bucket, name) in self._objects:
                return Reply({"error": {"code": 412, "message": "conditionNotMet"}}, 412)
            self._objects[bucket, name] = content
        return self._about(bucket, name)

    def _about(self, bucket, name):
        size = len(self._objects.get((bucket, name), b""))
        return {"bucket": bucket, "name": name, "size": str(size), "generation": "1"}


@contextmanager
def cloud_storage():
    with CloudStorage() as storage, _client_options("gs", endpoint_url=storage.url, token="anon"):
        yield storage
