"""The statements that the next run sends for one node."""

from collections.abc import Iterator

from cost_pipeline.check.next_run.node_run import NodeRun
from cost_pipeline.check.next_run.plans import matches_on_key, strategy
from cost_pipeline.check.next_run.table_after_run import is_refused
from cost_pipeline.check.report import Operation

_OBJECTS = {"incremental": "TABLE", "seed": "TABLE", "snapshot": "TABLE", "": "VIEW"}
_WRITES = {"append": "INSERT", "delete+insert": "DELETE + INSERT", "microbatch": "REPLACE BATCHES"}


def operations_of(run: NodeRun, dialect: str) -> tuple[Operation, ...]:
    return tuple(_operations(run, dialect))


def _operations(run: NodeRun, dialect: str) -> Iterator[Operation]:
    plan, config = run.plan, run.new.config
    if plan.mode == "inlined" or run.new.resource_type == "source":
        return
    made = _object(config.materialized)
    if plan.mode == "created":
        yield Operation(f"CREATE {made}")
    elif plan.mode == "rebuilt":
        assert run.old
        old, was = run.old.config, _object(run.old.config.materialized)
        is_relaid = (old.partition_by, old.cluster_by) != (config.partition_by, config.cluster_by)
        if dialect == "bigquery" and (was, made) == ("TABLE", "VIEW") and not config.full_refresh:
            yield Operation("FAIL")
        elif was != made or (is_relaid and dialect == "bigquery" and made != "VIEW"):
            yield from (Operation(f"DROP {was}"), Operation(f"CREATE {made}"))
        else:
            yield Operation(f"CREATE OR REPLACE {made}")
    elif is_refused(run):
        yield Operation("FAIL")
    elif plan.mode == "frozen":
        yield Operation(f"REFRESH {made}")
    elif plan.mode == "reloaded":
        yield Operation("TRUNCATE + INSERT")
    else:
        yield from _alterations(run, dialect)
        how = "merge" if plan.mode == "snapshot" else strategy(config, dialect)
        if how == "delete+insert" and not matches_on_key(config, dialect):
            how = "append"
        yield Operation(_WRITES.get(how, how.upper().replace("_", " ")))


def _alterations(run: NodeRun, dialect: str) -> Iterator[Operation]:
    plan, diff = run.plan, run.diff
    if plan.added == "applied":
        yield from (Operation("ADD COLUMN", column.name) for column in diff.added.values())
    if plan.removed == "applied":
        yield from (Operation("DROP COLUMN", column.name) for column in diff.removed.values())
    if plan.applies_types:
        how = "REWRITE TABLE TO CAST" if dialect == "bigquery" else "ALTER COLUMN TYPE"
        yield from (Operation(how, new.name) for _, new in diff.retyped.values())


def _object(materialized: str) -> str:
    return _OBJECTS.get(materialized, materialized.upper().replace("_", " "))
