"""The fields that we use of the Admin API's replies."""

import re
from datetime import datetime

import msgspec

_RUN_STATUSES = {
    1: "queued",
    2: "starting",
    3: "running",
    10: "success",
    20: "error",
    30: "cancelled",
}
_SUCCESS, _ERROR, _CANCELLED = 10, 20, 30
_ACTIVE = 1
_COMMAND = re.compile(
    r"(?:^|`)\s*dbt\s(?:.*?\s)??(build|run|test|seed|snapshot|retry|compile|docs|source|deps|run-operation"
    r"|clone|parse|ls|list|sl)(?![\w-])"
)
_BUILDING = frozenset({"build", "run", "test", "seed", "snapshot", "retry"})


class JobSettings(msgspec.Struct, frozen=True):
    target_name: str | None = None


class Triggers(msgspec.Struct, frozen=True):
    schedule: bool | None = None


class Schedule(msgspec.Struct, frozen=True):
    cron: str | None = None


class Job(msgspec.Struct, frozen=True):
    id: int
    name: str
    execute_steps: tuple[str, ...] = ()
    job_type: str | None = None
    state: int = _ACTIVE
    settings: JobSettings | None = None
    triggers: Triggers | None = None
    schedule: Schedule | None = None
    updated_at: datetime | None = None

    @property
    def is_active(self) -> bool:
        return self.state == _ACTIVE

    @property
    def cron(self) -> str | None:
        """Every job carries a cron expression, but it counts only while its trigger is on."""
        is_scheduled = self.triggers and self.triggers.schedule
        return self.schedule.cron if is_scheduled and self.schedule else None


class Trigger(msgspec.Struct, frozen=True):
    git_sha: str | None = None
    github_pull_request_id: int | None = None
    gitlab_merge_request_id: int | None = None
    azure_pull_request_id: int | None = None
    non_native_pull_request_id: int | None = None

    @property
    def pull_request(self) -> int | None:
        return (
            self.github_pull_request_id
            or self.gitlab_merge_request_id
            or self.azure_pull_request_id
            or self.non_native_pull_request_id
        )


class RunStep(msgspec.Struct, frozen=True):
    index: int
    name: str
    status: int | None = None
    started_at: datetime | None = None

    @property
    def command(self) -> str | None:
        """`build`, for the step named "Invoke dbt with `dbt --warn-error build -s run`"."""
        found = _COMMAND.search(self.name)
        return found[1] if found else None

    @property
    def is_own(self) -> bool:
        """One of the job's commands, rather than the set-up that every run begins with."""
        return self.command not in (None, "deps")

    @property
    def builds(self) -> bool:
        """A step that was skipped after an earlier failure never started."""
        ran = self.started_at is not None or self.status in (_SUCCESS, _ERROR)
        return ran and self.command in _BUILDING

    @property
    def succeeded(self) -> bool:
        return self.status == _SUCCESS


class Run(msgspec.Struct, frozen=True):
    id: int
    job_definition_id: int
    status: int
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None
    git_sha: str | None = None
    trigger: Trigger | None = None
    run_steps: tuple[RunStep, ...] | None = None

    @property
    def outcome(self) -> str:
        return _RUN_STATUSES.get(self.status, "unknown")

    @property
    def finished(self) -> bool:
        return self.status in (_SUCCESS, _ERROR, _CANCELLED)

    @property
    def succeeded(self) -> bool:
        return self.status == _SUCCESS

    @property
    def commit(self) -> str | None:
        """What was checked out or, until then, what was asked for."""
        return self.git_sha or (self.trigger.git_sha if self.trigger else None)
