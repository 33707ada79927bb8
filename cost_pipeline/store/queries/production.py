"""Which builds are production's, and what they show has been done."""

from datetime import UTC

from cost_pipeline.insights.targets import target_stages
from cost_pipeline.settings import Settings
from cost_pipeline.store.queries.marts import Marts
from cost_pipeline.store.state.records import OpenItem

_TARGETS = """
    select target from fct_costs where target is not null and node is not null
    group by target order by sum(cost) desc nulls last, target
"""
# An incremental run always merges or inserts. A build that only creates has replaced the table,
# unless the history ends too soon after it to hold the merge.
_REBUILDS = """
    select any_value(target) as target from fct_statement_costs
    where node = $node and coalesce(project, $project) = $project and started_at > $since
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


def production_targets(marts: Marts, settings: Settings) -> list[str]:
    """With "" for builds that name no target, unless the settings list production's."""
    stages = target_stages([row["target"] for row in marts.rows(_TARGETS)], settings)
    unnamed = [] if settings.check.cost.production_targets else [""]
    return unnamed + [target for target, stage in stages.items() if stage == "production"]


def shows_done(marts: Marts, item: OpenItem, targets: list[str]) -> bool:
    """The full refresh has run on one of `targets`, or the orphaned relation is dropped."""
    since = item.opened_at.astimezone(UTC).replace(tzinfo=None)
    if item.kind == "orphaned" and item.relation:
        return bool(marts.rows(_DROPPED, {"since": since, "relation": item.relation}))
    if item.kind != "full_refresh":
        return False
    builds = marts.rows(_REBUILDS, {"node": item.node, "project": item.project, "since": since})
    return any((build["target"] or "") in targets for build in builds)
