"""The nodes that the ledger knows from manifests."""

from cost_pipeline.insights.nodes import Lineage, NodeInfo, NodeKey
from cost_pipeline.store.queries.ledger_scope import LedgerScope
from cost_pipeline.store.queries.marts import Marts

_REFUSED_BY_DELTA = r"[\s,;{}()=]"
_TIME_COLUMNS = (r"\w*(updated|modified|loaded)_(at|on|date|time)", r"\w+_(at|on|date|time|ts)")


def read_lineage(scope: LedgerScope) -> Lineage:
    """A node that has left the project keeps its team and path, but links to nothing."""
    times = ", ".join(
        f"list_filter(column_names, lambda name: regexp_full_match(name, '{pattern}', 'i'))[1]"
        for pattern in _TIME_COLUMNS
    )
    rows = scope.query(
        f"""
        select project, node, if(is_current, materialized, null), relation, nullif(path, ''),
            if(is_current, coalesce(parents, []), []), attached_node, coalesce(tags, []),
            group_name, owner, coalesce(is_exposed, false),
            coalesce(not has_column_mapping
                and regexp_matches(array_to_string(column_names, ''), '{_REFUSED_BY_DELTA}'),
                false),
            coalesce({times})
        from dim_nodes
        """
    )
    return Lineage(NodeInfo(*row) for row in rows)


def read_nodes_that_ran(scope: LedgerScope) -> list[NodeKey]:
    rows = scope.query("select distinct project, node from spend where node is not null")
    return [NodeKey(*row) for row in rows]


def read_every_node(marts: Marts) -> list[NodeInfo]:
    """Those of a manifest and those that ever ran, each unique id once."""
    rows = marts.rows(
        """
        select node, any_value(materialized) as materialized,
            any_value(attached_node) as attached_node
        from (select node, materialized, attached_node from dim_nodes
            union all by name select distinct node from fct_costs where node is not null)
        group by node
        """
    )
    return [NodeInfo(project=None, **row) for row in rows]
