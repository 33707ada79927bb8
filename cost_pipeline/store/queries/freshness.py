"""How current each source table is."""

from datetime import UTC, datetime, timedelta

from cost_pipeline.insights.freshness import Source, assess
from cost_pipeline.store.queries.ledger_scope import LedgerScope


def read_sources(scope: LedgerScope, now: datetime, patience: timedelta) -> tuple[Source, ...]:
    # Once a table is pulled, an older import of it no longer says how fresh it is.
    rows = scope.query(
        """
        select source_table || coalesce(' (' || nullif(scope, '') || ')', ''), platform, origin,
            covered_until::timestamp, last_success_at::timestamp, error is not null
        from source_status
        qualify origin = 'pull' or not bool_or(origin = 'pull') over (partition by source_table)
        order by platform, 1
        """
    )
    return tuple(
        assess(
            name,
            platform,
            origin,
            covered_until=covered and covered.replace(tzinfo=UTC),
            last_success_at=loaded and loaded.replace(tzinfo=UTC),
            failed=failed,
            now=now,
            patience=patience,
        )
        for name, platform, origin, covered, loaded, failed in rows
    )
