"""What production's builds and tables show has been done."""

from datetime import UTC

from cost_pipeline.store.queries.marts import Marts
from cost_pipeline.store.state.records import OpenItem

# An incremental run always merges or inserts. A build that only creates has replaced the table,
# unless the history ends too soon after it to hold the merge.
_REBUILDS = """
    select 1 from fct_statement_costs
    where node = $node and coalesce(project, $project) = $project and started_at > $since
        and stage = 'production'
    group by coalesce(invocation_id, session_id, day::varchar)
    having not bool_or(is_failed)
        and max(ended_at) + interval 1 hour < (select max(ended_at) from fct_statement_costs)
        and bool_or(regexp_matches(statement_type, '^(CREATE|REPLACE)'))
        and not bool_or(statement_type in ('MERGE', 'INSERT', 'DELETE', 'UPDATE', 'SCRIPT'))
"""
# The newest snapshot holds the relation's schema, but no longer the relation.
_DROPPED = """
    select 1 from fct_table_storage
    where measured_on > $since and starts_with(relation, regexp_replace($relation, '[^.]*$', ''))
    having count(*) > 0 and not bool_or(relation = $relation)
"""


def shows_done(marts: Marts, item: OpenItem) -> bool:
    """The full refresh has run in production, or the orphaned relation is dropped."""
    since = item.opened_at.astimezone(UTC).replace(tzinfo=None)
    if item.kind == "orphaned" and item.relation:
        return bool(marts.rows(_DROPPED, {"since": since, "relation": item.relation}))
    if item.kind != "full_refresh":
        return False
    return bool(marts.rows(_REBUILDS, {"node": item.node, "project": item.project, "since": since}))
