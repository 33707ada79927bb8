"""dbt Cloud's Admin API v2 on the loopback interface."""

import json
from datetime import datetime

from cost_pipeline_tests.stand_ins.server import Reply, StandIn, route

_ACCOUNT = r"/api/v2/accounts/7"
_SET_UP = ("Clone git repository", "Create profile from connection", "Invoke dbt with `dbt deps`")


def run_results(invocation_id, statuses, which="build"):
    """A `run_results.json` from a mapping of unique ids to statuses."""
    results = [{"unique_id": node, "status": status} for node, status in statuses.items()]
    return {
        "metadata": {"invocation_id": invocation_id},
        "results": results,
        "args": {"which": which},
    }


class DbtCloudStandIn(StandIn):
    account_id = 7

    def __init__(self):
        super().__init__()
        self.token = "stand-in-token"
        self.jobs = []
        self.runs = []
        self._artifacts = {}

    def add_job(self, name, commands, *, cron=None, **fields):
        job = {
            "id": len(self.jobs) + 1,
            "project_id": 1,
            "name": name,
            "state": 1,
            "job_type": "scheduled" if cron else "other",
            "execute_steps": list(commands),
            "settings": {"target_name": "prod", "threads": 4},
            "triggers": {"schedule": bool(cron), "github_webhook": False},
            "schedule": {"cron": cron or "0 * * * *"},
            "updated_at": "2026-01-01 00:00:00.000000+00:00",
        }
        self.jobs.append(job | fields)
        return job["id"]

    def add_run(self, job_id, steps=None, *, at="2026-03-10 06:00:00", status=10, **fields):
        """`steps` maps each command to its artifacts by name, or to None if it was skipped."""
        run_id, time = len(self.runs) + 101, f"{at}.000000+00:00"
        named = dict.fromkeys(_SET_UP, ()) | {
            f"Invoke dbt with `{command}`": files for command, files in (steps or {}).items()
        }
        listed = []
        for index, (name, files) in enumerate(named.items(), start=1):
            self._artifacts[run_id, index] = dict(files or {})
            state = {"status": 30} if files is None else {"status": 10, "started_at": time}
            listed.append({"index": index, "name": name, "logs": ""} | state)
        run = {
            "id": run_id,
            "project_id": 1,
            "job_definition_id": job_id,
            "status": status,
            "created_at": time,
            "started_at": time,
            "finished_at": time if status >= 10 else None,
            "git_sha": None,
            "href": f"https://dbt.example.com/deploy/7/projects/1/runs/{run_id}/",
            "trigger": {"git_sha": None, "github_pull_request_id": None},
            "run_steps": listed,
        }
        self.runs.append(run | fields)
        return run_id

    def refuse(self, request):
        if request.headers.get("Authorization") not in (
            f"Token {self.token}",
            f"Bearer {self.token}",
        ):
            return Reply({"status": {"code": 401, "user_message": "Invalid token."}}, 401)
        return None

    @route("GET", _ACCOUNT + "/jobs/")
    def _list_jobs(self, request):
        return _page(self.jobs, {"state": "1"} | request.query)

    @route("GET", _ACCOUNT + "/runs/")
    def _list_runs(self, request):
        runs = [run for run in self.runs if run["id"] > int(request.query.get("id__gt", 0))]
        if span := request.query.get("finished_at__range"):
            start, end = map(datetime.fromisoformat, json.loads(span))
            ended = (run for run in runs if run["finished_at"])
            runs = [
                run for run in ended if start <= datetime.fromisoformat(run["finished_at"]) <= end
            ]
        return _page([_related(run, request) | {"run_steps": []} for run in runs], request.query)

    @route("GET", _ACCOUNT + r"/runs/(\d+)/")
    def _get_run(self, request, run_id):
        return {"data": _related(self.runs[int(run_id) - 101], request)}

    @route("GET", _ACCOUNT + r"/runs/(\d+)/artifacts/(.+)")
    def _get_artifact(self, request, run_id, name):
        last = len(self.runs[int(run_id) - 101]["run_steps"])
        files = self._artifacts[int(run_id), int(request.query.get("step", last))]
        return files[name] if name in files else self.not_found(request)


def _related(run, request):
    included = request.query.get("include_related", "").split(",")
    absent = {"trigger": None, "run_steps": []}
    return run | {key: value for key, value in absent.items() if key not in included}


def _page(items, query):
    for key in ("project_id", "job_definition_id", "state"):
        items = [item for item in items if key not in query or item[key] == int(query[key])]
    items = items[::-1] if query.get("order_by") == "-id" else items
    offset, limit = int(query.get("offset", 0)), int(query.get("limit", 100))
    if limit > 100:
        return Reply({"status": {"code": 400, "user_message": "The limit is 100."}}, 400)
    data = items[offset : offset + limit]
    pagination = {"count": len(data), "total_count": len(items)}
    return {"data": data, "status": {"code": 200}, "extra": {"pagination": pagination}}
