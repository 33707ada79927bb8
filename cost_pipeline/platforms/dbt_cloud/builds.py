"""What a run built, from its build steps. Its last artifact may be that of `dbt docs generate`."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import msgspec

from cost_pipeline.platforms.dbt_cloud.client import DbtCloud
from cost_pipeline.platforms.dbt_cloud.records import Run

UNKNOWN = "unknown"
_NOT_BUILDING = ("compile", "generate", "run-operation", "clone")


@dataclass(frozen=True)
class Build:
    """A step whose results are gone is one `UNKNOWN` build, so that it never counts as none."""

    step_index: int
    node_id: str = UNKNOWN
    status: str = UNKNOWN
    invocation_id: str | None = None
    finished_at: datetime | None = None


class _Timing(msgspec.Struct):
    completed_at: datetime | None = None


class _Result(msgspec.Struct):
    unique_id: str
    status: str
    timing: tuple[_Timing, ...] = ()


class _Metadata(msgspec.Struct):
    invocation_id: str


class _Arguments(msgspec.Struct):
    which: str | None = None


class _RunResults(msgspec.Struct):
    metadata: _Metadata
    results: list[_Result]
    args: _Arguments = msgspec.field(default_factory=_Arguments)


def builds_of(cloud: DbtCloud, run: Run) -> Iterator[Build]:
    steps, seen = cloud.steps(run), set()
    # Steps are told apart by their names. If none is understood, what ran is not known.
    if run.started_at and (not steps or (run.succeeded and not any(s.is_own for s in steps))):
        yield Build(0)
    for step in (step for step in steps if step.builds):
        try:
            content = cloud.artifact(run, step, "run_results.json") or b""
            document = msgspec.json.decode(content, type=_RunResults)
        except msgspec.DecodeError:
            yield Build(step.index)
            continue
        # A step that fails before it runs a node leaves the file of the step before.
        invocation = document.metadata.invocation_id
        if invocation in seen or document.args.which in _NOT_BUILDING:
            continue
        seen.add(invocation)
        for result in document.results:
            finished_at = result.timing[-1].completed_at if result.timing else None
            yield Build(step.index, result.unique_id, result.status, invocation, finished_at)
