"""How current each source table is."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from cost_pipeline.insights.alerts import Source
from cost_pipeline.store.queries.marts import Marts
from cost_pipeline.words import count


def read_sources(
    marts: Marts, now: datetime, patience: timedelta, change_logs: Collection[str]
) -> tuple[Source, ...]:
    """`change_logs` gain a row only when something changes, as a price list does."""
    # Once a table is pulled, an older import of it no longer says how fresh it is.
    rows = marts.rows(
        """
        select source_table, source_table || coalesce(' (' || nullif(scope, '') || ')', '') as name,
            platform, origin, covered_until::timestamp as covered,
            last_success_at::timestamp as loaded, error is not null as failed
        from source_status
        qualify origin = 'pull' or not bool_or(origin = 'pull') over (partition by source_table)
        order by platform, name
        """
    )
    sources = []
    for row in rows:
        covered, loaded = (at and at.replace(tzinfo=UTC) for at in (row["covered"], row["loaded"]))
        if row["source_table"] in change_logs:
            covered = None
        is_silent = loaded is None or now - loaded > patience
        problem = None
        # The platform's own error text stays out: it can quote SQL.
        if row["failed"]:
            problem = "its last pull failed"
        elif covered and now - covered > patience:
            problem = f"it ends on {covered:%Y-%m-%d}"
        elif is_silent:
            problem = f"it has not been loaded for over {count(patience.days, 'day')}"
        sources.append(
            Source(
                name=row["name"],
                platform=row["platform"],
                origin=row["origin"],
                covered_until=covered,
                last_success_at=loaded,
                problem=problem,
                stalled=row["origin"] == "pull" and (row["failed"] or is_silent),
            )
        )
    return tuple(sources)
