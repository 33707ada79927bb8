"""One pass over the graph with no daemon: what the sensors and the schedules would start."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta

import dagster as dg
from filelock import FileLock, Timeout

from cost_pipeline.defs import merges, pull_requests
from cost_pipeline.defs.graph import LEDGER_JOB, build_definitions, without_ledger
from cost_pipeline.defs.instance import delete_run, open_instance
from cost_pipeline.defs.naming import Names
from cost_pipeline.defs.pulls import day_range_tags, first_due_day, pull_job_name
from cost_pipeline.defs.reports import REPORTS_JOB, OnAlert, unheard
from cost_pipeline.errors import CostPipelineError, StoreError
from cost_pipeline.platforms.registry import TABLES
from cost_pipeline.settings import Settings
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.queries.marts import has_marts, is_whole
from cost_pipeline.workflows.pull import offered_tables

_RUN_KEY_TAG = "dagster/run_key"
_OURS = {"cost-pipeline/started_by": "run"}
_UNFINISHED = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTED]
_RUNS_KEPT = timedelta(days=14)
_LONG_HASH = re.compile(r"(@[0-9a-f]{7})[0-9a-f]+$")
_INTERRUPTS = ("KeyboardInterrupt", "DagsterExecutionInterruptedError")
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass(frozen=True)
class Outcome:
    """How one run, or one look by a sensor, ended."""

    title: str
    errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass
class Pass:
    """Each method runs one stage. A stage that fails is an `Outcome`, and stops no other."""

    settings: Settings
    instance: dg.DagsterInstance
    on_start: Callable[[str], object]
    on_alert: OnAlert

    def __post_init__(self) -> None:
        self._names = Names.of(self.settings)
        self.definitions = without_ledger(self.settings, self.on_alert)

    def everything(self, since: date | None = None) -> Iterator[Outcome]:
        yield from self.merges()
        yield from self.pulls(since)
        yield from self.ledger()
        yield from self.pull_requests()
        yield from self.reports()

    def merges(self) -> Iterator[Outcome]:
        for sensor in merges.definitions(self.settings).sensors or ():
            yield from self._drain(sensor.name, "Store the baseline of")

    def pull_requests(self) -> Iterator[Outcome]:
        for sensor in pull_requests.definitions(self.settings).sensors or ():
            yield from self._drain(sensor.name, "Check")

    def pulls(self, since: date | None = None) -> Iterator[Outcome]:
        last = datetime.now(UTC).date()
        for platform in offered_tables(self.settings):
            first = since or first_due_day(self.settings, platform, last)
            yield self._execute(
                f"Pull {platform}, {first} to {last}",
                pull_job_name(self._names, platform),
                day_range_tags(first, last),
            )

    def ledger(self) -> Iterator[Outcome]:
        home = self.settings.home
        if not has_marts(home) and not offered_tables(self.settings):
            return
        if not is_whole(home) or Ledger(home, TABLES).is_stale(self.settings):
            self.on_start("Load the ledger's models")
            self.definitions = build_definitions(self.settings, self.on_alert)
            yield self._execute("Build the ledger", self._names.name(LEDGER_JOB))

    def reports(self) -> Iterator[Outcome]:
        if has_marts(self.settings.home):
            yield self._execute("Write the report and send alerts", self._names.name(REPORTS_JOB))

    def _drain(self, name: str, verb: str) -> Iterator[Outcome]:
        """Tick until the sensor asks for nothing new, since one run can make the next one due."""
        sensor = self.definitions.resolve_sensor_def(name)
        while True:
            try:
                requests = [request for request in self._tick(sensor) if self._is_new(request)]
            except (CostPipelineError, dg.Failure) as error:
                yield Outcome(f"Run {name}", errors=(str(error),))
                return
            if not requests:
                return
            for request in requests:
                yield self._execute(
                    _LONG_HASH.sub(r"\1", f"{verb} {request.partition_key}"),
                    request.job_name or sensor.job.name,
                    {**request.tags, _RUN_KEY_TAG: request.run_key or ""},
                    request.partition_key,
                )

    def _tick(self, sensor: dg.SensorDefinition) -> list[dg.RunRequest]:
        """Our sensors keep their place in the state file, so they need no cursor."""
        with dg.build_sensor_context(
            instance=self.instance,
            instance_ref=self.instance.get_ref(),
            sensor_name=sensor.name,
            definitions=self.definitions,
        ) as context:
            tick = sensor.evaluate_tick(context)
        for change in tick.dynamic_partitions_requests or ():
            if isinstance(change, dg.AddDynamicPartitionsRequest):
                self.instance.add_dynamic_partitions(
                    change.partitions_def_name, change.partition_keys
                )
            else:
                for key in change.partition_keys:
                    self.instance.delete_dynamic_partition(change.partitions_def_name, key)
        return list(tick.run_requests or ())

    def _is_new(self, request: dg.RunRequest) -> bool:
        tags = {_RUN_KEY_TAG: request.run_key or ""}
        return not self.instance.get_run_records(dg.RunsFilter(tags=tags), limit=1)

    def _execute(
        self,
        title: str,
        job: str,
        tags: Mapping[str, str] | None = None,
        partition: str | None = None,
    ) -> Outcome:
        self.on_start(title)
        result = self.definitions.resolve_job_def(job).execute_in_process(
            _QUIET,
            instance=self.instance,
            raise_on_error=False,
            tags={**(tags or {}), **_OURS},
            partition_key=partition,
        )
        failures = result.get_step_failure_events() or [
            event for event in result.all_events if event.is_job_failure
        ]
        if any(map(_is_interrupt, result.all_events)):
            # Dagster records Ctrl-C as this run's failure, but it must end the whole pass.
            raise KeyboardInterrupt
        return Outcome(
            title,
            errors=tuple(dict.fromkeys(map(_cause, failures))),
            warnings=tuple(
                check.description or f"The check {check.check_name} failed."
                for check in result.get_asset_check_evaluations()
                # A blocked pull request is a result, not a fault of this run.
                if not check.passed and partition is None
            ),
        )


def _is_interrupt(event: dg.DagsterEvent) -> bool:
    error = getattr(event.event_specific_data, "error", None)
    return error is not None and error.cls_name in _INTERRUPTS


def _cause(event: dg.DagsterEvent) -> str:
    error = getattr(event.event_specific_data, "error", None)
    if error is None:
        return event.message or "The run failed."
    while error.cause:
        error = error.cause
    message = str(error.message).strip()
    # The message starts with the exception's class, which says nothing if it is our `Failure`.
    return message.partition(": ")[2] if error.cls_name == "Failure" else message


@contextmanager
def open_pass(
    settings: Settings, on_start: Callable[[str], object], on_alert: OnAlert = unheard
) -> Iterator[Pass]:
    settings = replace(settings, home=settings.home.resolve())
    settings.home.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(settings.home / "run.lock").acquire(timeout=0)
    except Timeout:
        raise StoreError(f"Another run is using {settings.home}.", "Wait for it to end.") from None
    on_start("Load the asset graph")
    with held, open_instance(settings.home) as instance:
        # We hold the lock, so these were killed; a sensor would take them to be still at work.
        for record in instance.get_run_records(dg.RunsFilter(tags=_OURS, statuses=_UNFINISHED)):
            instance.report_run_failed(record.dagster_run, "The process of this run was killed.")
        long_ago = datetime.now(UTC) - _RUNS_KEPT
        for record in instance.get_run_records(dg.RunsFilter(tags=_OURS, created_before=long_ago)):
            delete_run(instance, settings.home, record.dagster_run.run_id)
        yield Pass(settings, instance, on_start, on_alert)
