"""BigQuery's REST API on the loopback interface, for the real client library to talk to."""

import base64
import uuid
from datetime import UTC, datetime, timedelta

import pyarrow as pa
from google.auth import jwt

from cost_pipeline_tests.stand_ins.bigquery_engine import Engine, JobError
from cost_pipeline_tests.stand_ins.server import Reply, StandIn, route

_PROJECT = r"/bigquery/v2/projects/([^/]+)"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_STATUSES = {
    "invalid": 400,
    "invalidQuery": 400,
    "resourcesExceeded": 400,
    "authError": 401,
    "accessDenied": 403,
    "quotaExceeded": 403,
    "rateLimitExceeded": 403,
    "notFound": 404,
    "duplicate": 409,
    "internalError": 500,
    "backendError": 503,
}


def bigquery_error(reason, message=None):
    """The reply with which the API refuses a request."""
    message, status = message or f"Planned {reason}", _STATUSES[reason]
    entry = {"domain": "global", "reason": reason, "message": message}
    return Reply({"error": {"code": status, "message": message, "errors": [entry]}}, status)


class BigQueryStandIn(StandIn, Engine):
    """Tables, SQL and billing are the engine's: see `add_table`, `execute` and `jobs`."""

    def __init__(self, project="p", scale=1):
        StandIn.__init__(self)
        Engine.__init__(self, project, scale)
        self.token = "stand-in-token"
        self.account = f"costs@{project}.iam.gserviceaccount.com"
        self.refresh_token = "stand-in-refresh-token"
        self.page_rows = 5000
        self.polls_until_done = 0
        self.location = "US"  # of its datasets, where a job that names no location runs
        self.projects_without_jobs = set()
        self._submitted = {}

    def refuse(self, request):
        is_api = request.path.startswith("/bigquery/")
        if is_api and self.token and request.headers.get("Authorization") != f"Bearer {self.token}":
            return bigquery_error("authError", "Request had invalid authentication credentials.")
        return None

    def not_found(self, request):
        return bigquery_error("notFound", f"Not found: {request.path}")

    @route("POST", "/token")
    def _sign_in(self, request):
        """Google's token service, for a service account's key or a refresh token."""
        form = request.form
        if "assertion" in form:
            is_known = jwt.decode(form["assertion"], verify=False)["iss"] == self.account
        else:
            is_known = form.get("refresh_token") == self.refresh_token
        if not is_known:
            return Reply({"error": "invalid_grant", "error_description": "Not found"}, 400)
        return {"access_token": self.token, "expires_in": 3600, "token_type": "Bearer"}

    @route("POST", _PROJECT + "/jobs")
    def _insert(self, request, project):
        if project in self.projects_without_jobs:
            return bigquery_error(
                "accessDenied",
                f"Access Denied: Project {project}: User does not have bigquery.jobs.create "
                f"permission in project {project}.",
            )
        resource = request.json | {"status": {"state": "DONE"}}
        reference = resource.setdefault("jobReference", {"projectId": project})
        reference["location"] = reference.get("location") or self.location
        job_id = reference.setdefault("jobId", uuid.uuid4().hex)
        if job_id in self._submitted:
            return bigquery_error("duplicate", f"Already Exists: Job {project}:{job_id}")
        query, dry_run = resource["configuration"]["query"], resource["configuration"].get("dryRun")
        if query.get("useLegacySql", True):
            return bigquery_error("invalidQuery", "The stand-in speaks no legacy SQL")
        job = None
        try:
            job = self.execute(
                query["query"],
                dry_run=dry_run,
                max_bytes_billed=int(query.get("maximumBytesBilled", 0)),
                location=reference["location"],
            )
            resource["statistics"] = _statistics(job, dry_run)
        except JobError as error:
            if dry_run:
                return bigquery_error(error.reason, str(error))
            entry = {"reason": error.reason, "message": str(error)}
            resource["status"] |= {"errorResult": entry, "errors": [entry]}
        if dry_run:
            del reference["jobId"]
            return resource
        self._submitted[job_id] = {"resource": resource, "job": job, "polls": self.polls_until_done}
        return self._get(request, project, job_id)

    @route("GET", _PROJECT + "/jobs/([^/]+)")
    def _get(self, request, project, job_id):
        if job_id not in self._submitted:
            return self.not_found(request)
        entry = self._submitted[job_id]
        return entry["resource"] | ({"status": {"state": "RUNNING"}} if entry["polls"] > 0 else {})

    @route("POST", _PROJECT + "/jobs/([^/]+)/cancel")
    def _cancel(self, request, project, job_id):
        return {"job": self._get(request, project, job_id)}

    @route("GET", _PROJECT + "/queries/([^/]+)")
    def _results(self, request, project, job_id):
        entry = self._submitted[job_id]
        page = {"jobReference": entry["resource"]["jobReference"], "jobComplete": False}
        entry["polls"] -= 1
        if entry["polls"] > 0:
            return page
        if failure := entry["resource"]["status"].get("errorResult"):
            return Reply({"error": {"message": failure["message"], "errors": [failure]}}, 400)
        result = entry["job"].result
        start = int(request.query.get("pageToken") or request.query.get("startIndex") or 0)
        count = min(self.page_rows, int(request.query.get("maxResults", self.page_rows)))
        page |= {"jobComplete": True, "schema": _schema(result), "totalRows": str(len(result))}
        if rows := result.slice(start, count).to_pylist():
            # The service has no null arrays.
            arrays = [field.name for field in result.schema if pa.types.is_list(field.type)]
            rows = [row | {name: row[name] or [] for name in arrays} for row in rows]
            page["rows"] = [_cell(row)["v"] for row in rows]
            if start + count < len(result):
                page["pageToken"] = str(start + count)
        return page


def _statistics(job, dry_run):
    sizes = {} if job.hidden else {"totalBytesProcessed": str(job.bytes_processed)}
    keys = ("projectId", "datasetId", "tableId")
    query = sizes | {
        "statementType": job.statement_type,
        "referencedTables": [dict(zip(keys, t.split(".", 2), strict=True)) for t in job.tables],
    }
    if dry_run:
        query["schema"] = _schema(job.result)
    if dry_run and not job.hidden:
        query["totalBytesProcessedAccuracy"] = job.accuracy
    elif not job.hidden:
        query["totalBytesBilled"] = str(job.bytes_billed)
    return sizes | {"query": query}


def _schema(table):
    return {"fields": [_field(column.name, column.type) for column in table.schema]}


def _field(name, kind):
    if pa.types.is_list(kind):
        return _field(name, kind.value_type) | {"mode": "REPEATED"}
    field = {"name": name, "mode": "NULLABLE"}
    if pa.types.is_struct(kind):
        return field | {"type": "RECORD", "fields": [_field(f.name, f.type) for f in kind]}
    if pa.types.is_timestamp(kind):
        return field | {"type": "TIMESTAMP" if kind.tz else "DATETIME"}
    if pa.types.is_decimal(kind):  # DuckDB's sum of integers arrives as a whole decimal
        return field | {"type": "NUMERIC" if kind.scale else "INTEGER"}
    spellings = {
        "INTEGER": pa.types.is_integer,
        "FLOAT": pa.types.is_floating,
        "BOOLEAN": pa.types.is_boolean,
        "DATE": pa.types.is_date,
        "TIME": pa.types.is_time,
        "BYTES": pa.types.is_binary,
    }
    return field | {"type": next((key for key, fits in spellings.items() if fits(kind)), "STRING")}


def _cell(value):
    match value:
        case None:
            return {"v": None}
        case dict():
            return {"v": {"f": [_cell(inner) for inner in value.values()]}}
        case list():
            return {"v": [_cell(inner) for inner in value]}
        case bool():
            return {"v": str(value).lower()}
        case bytes():
            return {"v": base64.b64encode(value).decode()}
        case datetime(tzinfo=None):
            return {"v": value.isoformat()}
        case datetime():
            return {"v": str((value - _EPOCH) // timedelta(microseconds=1))}
    return {"v": str(value)}
