"""Databricks' Statement Execution API on the loopback interface, for the real SDK to talk to."""

import base64
import re
import threading
import uuid

import duckdb
import pyarrow as pa
import sqlglot
from sqlglot import exp

from cost_pipeline_tests.stand_ins.server import Reply, StandIn, route
from cost_pipeline_tests.stand_ins.tables import open_database, store

_STATEMENTS = "/api/2.0/sql/statements"
_WAIT_SECONDS = 20
"""A statement on Spark can outlast the SDK's patience with one request."""


class StatementError(Exception):
    pass


def databricks_error(status, message="Planned failure"):
    """The reply with which the API refuses a request."""
    codes = {400: "INVALID_PARAMETER_VALUE", 403: "PERMISSION_DENIED", 404: "NOT_FOUND"}
    body = {"message": message} | ({"error_code": codes[status]} if status in codes else {})
    return Reply(body, status, {"Retry-After": "0"} if status in (429, 503) else {})


class DatabricksStandIn(StandIn):
    """Runs statements on DuckDB. Override `execute` to run them elsewhere."""

    def __init__(self):
        super().__init__()
        self.token = "stand-in-token"
        self.client = ("stand-in-client", "stand-in-secret")
        self.federated = set()
        """The (client id, ID token) pairs that a federation policy accepts."""
        self.warehouse_id = "0123456789abcdef"
        self.chunk_rows = 5000
        self.polls_until_done = 1
        self.most_rows = None
        """More rows than this fail as a too broad read of a system table does."""
        self.truncate = False
        self.workspace_id = None
        """Set, this is a unified host: it wants the workspace's header, and account-wide OAuth."""
        self.denied = set()
        self.statements = []
        self.cancelled = []
        self._tables = set()
        self._submitted = {}
        self._links = {}
        self._lock = threading.Lock()
        self._db = open_database()
        self._db.execute("create macro timestamp_millis(ms) as to_timestamp(ms / 1000)")

    def add_table(self, name, rows):
        """Store an Arrow table, or the result of DuckDB SQL, as `catalog.schema.table`."""
        with self._lock:
            store(self._db, name, rows)
            self._tables.add(name)

    def deny(self, schema):
        """Refuse every table of `catalog.schema`."""
        self.denied.add(schema)

    def execute(self, sql):
        def resolve(node):
            if isinstance(node, exp.CurrentUser):
                return exp.Literal.string("costs@example.com")
            if not (isinstance(node, exp.Table) and node.db):
                return node
            schema = f"{node.catalog}.{node.db}".lower()
            if schema in self.denied:
                raise StatementError(
                    "[INSUFFICIENT_PERMISSIONS] Insufficient privileges:\nUser does not have "
                    f"USE SCHEMA on Schema '{schema}'. SQLSTATE: 42501"
                )
            if (name := f"{schema}.{node.name.lower()}") not in self._tables:
                raise StatementError(
                    f"[TABLE_OR_VIEW_NOT_FOUND] The table or view {node.sql('databricks')} "
                    "cannot be found. SQLSTATE: 42P01"
                )
            stored = exp.Table(this=exp.to_identifier(name, quoted=True))
            return exp.alias_(stored, node.alias_or_name, table=True)

        try:
            text = sqlglot.parse_one(sql, "databricks").transform(resolve).sql("duckdb")
            with self._lock:
                return self._db.sql(text).to_arrow_table()
        except sqlglot.errors.SqlglotError as error:
            raise StatementError(f"[PARSE_SYNTAX_ERROR] {error} SQLSTATE: 42601") from error
        except duckdb.BinderException as error:
            missing = re.search(r'(?:[Cc]olumn|Could not find key) "(\w+)"', str(error))
            said = (
                f"[UNRESOLVED_COLUMN] A column with name `{missing[1]}` cannot be resolved."
                if missing
                else error
            )
            raise StatementError(f"{said} SQLSTATE: 42703") from error
        except duckdb.Error as error:
            raise StatementError(str(error)) from error

    def refuse(self, request):
        if request.path.startswith("/api/") and (
            request.headers.get("Authorization") != f"Bearer {self.token}"
        ):
            return databricks_error(403, "Invalid access token.")
        named = request.headers.get("X-Databricks-Org-Id")
        if self.workspace_id and request.path.startswith("/api/") and named != self.workspace_id:
            return databricks_error(400, "No workspace is named.")
        return None

    @route("GET", "/.well-known/databricks-config")
    def _host_metadata(self, request):
        if not self.workspace_id:
            return databricks_error(404)
        return {"oidc_endpoint": f"{self.url}/oidc/accounts/{{account_id}}", "account_id": "a1"}

    @route("GET", "/oidc(/accounts/a1|)/.well-known/oauth-authorization-server")
    def _oauth_endpoints(self, request, account):
        if bool(account) != bool(self.workspace_id):
            return databricks_error(404)
        base = f"{self.url}/oidc/v1"
        return {"authorization_endpoint": f"{base}/authorize", "token_endpoint": f"{base}/token"}

    @route("POST", "/oidc/v1/token")
    def _oauth_token(self, request):
        expected = base64.b64encode(":".join(self.client).encode()).decode()
        is_known = request.headers.get("Authorization") == f"Basic {expected}"
        if request.form["grant_type"].endswith("token-exchange"):
            offered = (request.form.get("client_id"), request.form["subject_token"])
            is_known = offered in self.federated
        if not is_known:
            reason = "Client authentication failed"
            return Reply({"error": "invalid_client", "error_description": reason}, 401)
        return {"access_token": self.token, "token_type": "Bearer", "expires_in": 3600}

    @route("POST", _STATEMENTS + "/?")
    def _submit(self, request):
        body = request.json
        if body["warehouse_id"] != self.warehouse_id:
            return databricks_error(404, f"The warehouse {body['warehouse_id']} was not found.")
        if (body.get("disposition"), body.get("format")) != ("EXTERNAL_LINKS", "ARROW_STREAM"):
            return databricks_error(400, "The stand-in serves only Arrow, by external links.")
        self.statements.append(body["statement"])
        statement_id = str(uuid.uuid4())
        entry = self._submitted[statement_id] = {"polls": self.polls_until_done}
        entry["running"] = threading.Thread(target=self._run, args=(body["statement"], entry))
        entry["running"].start()
        entry["running"].join(_WAIT_SECONDS)
        return {"statement_id": statement_id, "status": {"state": "PENDING"}}

    def _run(self, sql, entry):
        try:
            result = self.execute(sql)
            if self.most_rows is not None and len(result) > self.most_rows:
                raise StatementError("System Table query returned too much data.")
            starts = range(0, len(result), self.chunk_rows)
            entry["chunks"] = [result.slice(start, self.chunk_rows) for start in starts]
        except StatementError as error:
            entry["error"] = {"error_code": "BAD_REQUEST", "message": str(error)}

    @route("GET", _STATEMENTS + "/([^/]+)")
    def _poll(self, request, statement_id):
        entry, reply = self._submitted[statement_id], {"statement_id": statement_id}
        entry["polls"] -= 1
        if statement_id in self.cancelled:
            return reply | {"status": {"state": "CANCELED"}}
        entry["running"].join(_WAIT_SECONDS)
        if entry["polls"] > 0 or entry["running"].is_alive():
            return reply | {"status": {"state": "RUNNING"}}
        if "error" in entry:
            return reply | {"status": {"state": "FAILED", "error": entry["error"]}}
        manifest = {
            "format": "ARROW_STREAM",
            "total_chunk_count": len(entry["chunks"]),
            "total_row_count": sum(map(len, entry["chunks"])),
            "truncated": self.truncate,
        }
        first = self._chunk(request, statement_id, 0) if entry["chunks"] else {}
        return reply | {"status": {"state": "SUCCEEDED"}, "manifest": manifest, "result": first}

    @route("POST", _STATEMENTS + "/([^/]+)/cancel")
    def _cancel(self, request, statement_id):
        self.cancelled.append(statement_id)
        return {}

    @route("GET", _STATEMENTS + r"/([^/]+)/result/chunks/(\d+)")
    def _chunk(self, request, statement_id, index):
        chunks, index, signature = self._submitted[statement_id]["chunks"], int(index), uuid.uuid4()
        self._links[signature.hex] = chunks[index]
        link = {
            "chunk_index": index,
            "row_count": len(chunks[index]),
            "external_link": f"{self.url}/storage?signature={signature.hex}",
            "http_headers": {"x-storage-key": "needed"},
        }
        following = {"next_chunk_index": index + 1} if index + 1 < len(chunks) else {}
        return {"external_links": [link | following]}

    @route("GET", "/storage")
    def _download(self, request):
        if "Authorization" in request.headers or "x-storage-key" not in request.headers:
            return Reply("Only one auth mechanism allowed", 400)
        rows, sink = self._links.pop(request.query["signature"]), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, rows.schema) as writer:
            writer.write_table(rows)
        return Reply(sink.getvalue().to_pybytes())
