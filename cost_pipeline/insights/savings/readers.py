"""Savings that show only in the SQL of a table's readers, where bytes scanned are what is billed.

The readers are dbt's own nodes, since the text of other queries is never stored. No statistic says
how rows or bytes are spread within a table, so each figure has a range.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from cost_pipeline.check.cost.reads import is_fixed, width
from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.insights.nodes import NodeKey
from cost_pipeline.insights.periods import per_month
from cost_pipeline.insights.savings.dbt_changes import change_models, daily_partitions, model_edit
from cost_pipeline.insights.savings.facts import Definition, Facts, Workload
from cost_pipeline.insights.savings.offer import Offer, Offered
from cost_pipeline.insights.savings.safety import has_hooks, settled_query
from cost_pipeline.insights.savings.unread import reads_would_show
from cost_pipeline.manifest.project import CatalogEntry
from cost_pipeline.sql.row_origins import tables_read
from cost_pipeline.sql.shapes import (
    Bound,
    Shape,
    as_read_by_children,
    opaque_shape,
    origins_of,
    unknown_shape,
)
from cost_pipeline.sql.time_windows import windows
from cost_pipeline.words import count, some

_LEAST_MONTHLY = 25
"""Reading SQL is slow, and a smaller saving is not worth a change of layout."""
_MOST_PARTITIONS = 3900
"""One job may write 4,000."""
_UNEVEN_DAYS = 3
"""Recent days may hold this many times the rows that steady growth would give them."""
_NAMED = 4


def keys_for_filters(facts: Facts) -> Iterator[Offer]:
    """A table that is scanned whole by readers that keep only some of its days or values."""
    scanners = defaultdict(list)
    for reader in _dear_nodes(facts):
        parents = facts.lineage.parents(reader.key)
        if len(parents) == 1 and facts.lineage[parents[0]].materialized == "table":
            scanners[parents[0]].append(reader)
    growth = facts.growth([reader for readers in scanners.values() for reader in readers])
    for table, readers in scanners.items():
        definition = facts.definition(table)
        if definition is None or definition.node.config.partition_by:
            continue
        days: dict[str, dict[Workload, float]] = defaultdict(dict)
        values: dict[str, list[Workload]] = defaultdict(list)
        for reader in readers:
            for column, kept in _filters(facts, reader, table).items():
                if kept is None:
                    values[column].append(reader)
                elif growth.get(reader.subject, 0) * _MOST_PARTITIONS > 1:
                    # A table that grows by 1% a day holds about 100 days, so 7 days are 7% of it.
                    days[column][reader] = min(kept * growth[reader.subject], 1)
        if days:
            column = max(
                days, key=lambda c: sum(r.cost * (1 - kept) for r, kept in days[c].items())
            )
            yield _partition(facts, table, definition, column, days[column])
        elif values and not definition.node.config.cluster_by:
            column = max(values, key=lambda each: sum(reader.cost for reader in values[each]))
            yield _cluster(facts, table, column, values[column])


def has_a_key(facts: Facts, offered: Offered) -> bool | None:
    """False until the manifest shows one, since a reader that is deleted also costs less."""
    definition = facts.definition(NodeKey(offered.project, offered.subject))
    config = definition.node.config if definition else None
    return None if config and (config.partition_by or config.cluster_by) else False


def _partition(
    facts: Facts,
    table: NodeKey,
    definition: Definition,
    column: str,
    kept: Mapping[Workload, float],
) -> Offer:
    falls = {reader.subject: reader.cost * (1 - share) for reader, share in kept.items()}
    cost = sum(reader.cost for reader in kept)
    partitions, doubts = daily_partitions(column, definition, column)
    config = {"partition_by": partitions}
    return Offer(
        subject=table.node,
        project=table.project,
        daily=sum(falls.values()),
        low=sum(r.cost * max(1 - share * _UNEVEN_DAYS, 0) for r, share in kept.items()),
        high=cost,
        falls=falls,
        title=f"Partition `{short_name(table.node)}` by `{column}`",
        evidence=(
            f"Scans of it by {_names(kept)} cost {facts.money(cost)}, and keep only recent days of "
            f"`{column}`: about {1 - sum(falls.values()) / cost:.1%} of its rows, going by how "
            "fast it grows.",
        ),
        change=change_models([model_edit(facts, table, config)], *doubts),
        trade_off="dbt drops the table to partition it, so it is missing during that one build.",
    )


def _cluster(facts: Facts, table: NodeKey, column: str, readers: list[Workload]) -> Offer:
    cost = sum(reader.cost for reader in readers)
    return Offer(
        kind="cluster_key",
        variant="cluster",
        subject=table.node,
        project=table.project,
        daily=None,
        low=0,
        high=cost,
        falls={reader.subject: reader.cost for reader in readers},
        title=f"Cluster `{short_name(table.node)}` by `{column}`",
        evidence=(
            f"Scans of it by {_names(readers)} cost {facts.money(cost)}, and filter on `{column}`. "
            "They would pay for about the share of its rows that pass, which the ledger lacks.",
        ),
        change=change_models([model_edit(facts, table, {"cluster_by": [column]})]),
        trade_off="Dry runs of its readers give only an upper bound from then on.",
    )


def _filters(facts: Facts, reader: Workload, table: NodeKey) -> dict[str, float | None]:
    """The columns that could prune its one scan of the table, each with the days kept, if any."""
    definition = facts.definition(reader.key)
    query = settled_query(definition) if definition else None
    bound = _bound(facts, reader.key, {})
    if query is None or bound is None or len(list(tables_read(query))) != 1:
        return {}
    kept = {window.column: window.days for window in windows(query)}
    pruning = (each.column for each in bound.filters if each.prunes and each.node == table.node)
    return {column: kept.get(column) for column in sorted(pruning) if column.isidentifier()}


def unused_columns(facts: Facts) -> Iterator[Offer]:
    """A dear table that copies wide columns which none of its readers selects."""
    for workload in _dear_nodes(facts):
        key, info = workload.key, facts.lineage[workload.key]
        parents, children = facts.lineage.parents(key), facts.lineage.children(key)
        known = {key.node, *(child.node for child in children)}
        if info.materialized != "table" or info.has_consumers or len(parents) != 1 or not children:
            continue
        # The columns that a query outside dbt reads are not on record.
        relation = info.relation or ""
        if not reads_would_show(facts, workload.platform, relation):
            continue
        if not known.issuperset(facts.readers(relation)):
            continue
        definition, parent = facts.definition(key), facts.definition(parents[0])
        catalog = (
            parent.node.catalog if parent and parent.node.config.materialized != "view" else None
        )
        if not (definition and catalog) or definition.node.config.contract_enforced:
            continue
        edit = model_edit(facts, key, {})
        columns = [each.name for each in catalog.columns if "." not in each.name]
        bound = _bound(facts, key, {parents[0].node: columns})
        if bound is None or bound.shape.is_open or edit.is_in_project_file or has_hooks(facts, key):
            continue
        names = [column.name for column in bound.shape.columns]
        used = _columns_used(facts, key, definition, names)
        kept = [column for column in bound.shape.columns if column.key in used]
        needed = {name for _, name in bound.shape.rows.origins | origins_of(kept)}
        freed = {name for _, name in bound.reads} - needed
        if not (kept and freed and all(name.isidentifier() for name in names)):
            continue
        low, share, high = _share_of_bytes(catalog, freed, needed)
        if per_month(workload.cost * share) < _LEAST_MONTHLY:
            continue
        unused = [f"`{name}`" for name in names if name.lower() not in used]
        edit = replace(edit, kept_columns=tuple(column.name for column in kept))
        yield Offer(
            subject=key.node,
            project=key.project,
            daily=workload.cost * share,
            low=workload.cost * low,
            high=workload.cost * high,
            title=f"Leave {count(len(unused), 'unused column')} out of `{workload.name}`",
            evidence=(
                f"It costs {facts.money(workload.cost)}. No node that reads it selects "
                f"{some(unused, _NAMED)}, and nothing outside dbt was seen to read it.",
            ),
            change=change_models([edit]),
            trade_off="A new reader, or one that the ledger cannot see, would miss them.",
        )


def _columns_used(facts: Facts, key: NodeKey, own: Definition, names: list[str]) -> set[str]:
    """All of them, unless every reader's SQL can be read."""
    config, everything = own.node.config, {name.lower() for name in names}
    texts = [*config.partition_by, *config.cluster_by]
    used = set()
    for child in facts.lineage.children(key):
        definition, bound = facts.definition(child), _bound(facts, child, {key.node: names})
        if definition is None or bound is None or bound.faults or key.node in bound.by_position:
            return everything
        used |= {name for node, name in bound.reads | bound.uses if node == key.node}
        # A branch of its Jinja that this compile did not take may name others.
        texts.append(definition.node.raw_code)
    return everything & (used | set(re.findall(r"\w+", " ".join(texts).lower())))


def _share_of_bytes(
    catalog: CatalogEntry, freed: set[str], needed: set[str]
) -> tuple[float, float, float]:
    """The least, likeliest and most that `freed` columns are of a scan that also reads `needed`.

    Numbers and times have known sizes. Text shares what is left of the table's size, in any way.
    """
    sizes = {c.name.lower(): width(c.data_type) for c in catalog.columns if "." not in c.name}
    texts = {name for name, size in sizes.items() if not is_fixed(size)}
    gone, stays = (sum(sizes.get(name, 0) for name in part - texts) for part in (freed, needed))
    fixed = sum(size for name, size in sizes.items() if name not in texts)
    is_sized = bool(catalog.bytes and catalog.rows)
    text = max((catalog.bytes or 0) / (catalog.rows or 1) - fixed, 0) if is_sized else 1e9
    each = text / len(texts) if is_sized and texts else width("string")

    def share(freed_text: float, needed_text: float) -> float:
        return (gone + freed_text) / (gone + freed_text + stays + needed_text or 1)

    def at_least(part: set[str]) -> float:
        return text if is_sized and texts <= part else 0

    def at_most(part: set[str]) -> float:
        return text if texts & part else 0

    return (
        share(at_least(freed), at_most(needed)),
        share(each * len(texts & freed), each * len(texts & needed)),
        share(at_most(freed), at_least(needed)),
    )


def _dear_nodes(facts: Facts) -> Iterator[Workload]:
    for workload in facts.workloads:
        is_dear = workload.basis == "metered" and per_month(workload.cost) >= _LEAST_MONTHLY
        if workload.project and is_dear:
            yield workload


def _bound(facts: Facts, key: NodeKey, columns: Mapping[str, list[str]]) -> Bound | None:
    """A node's SQL resolved against its parents, of which only some have known `columns`."""
    from cost_pipeline.sql.bind import bind

    definition = facts.definition(key)
    query = settled_query(definition) if definition else None
    if definition is None or query is None:
        return None
    infos = map(facts.lineage.__getitem__, facts.lineage.parents(key))
    parents = {tuple(info.relation.split(".")[-2:]): info.node for info in infos if info.relation}

    def shape_of(path: tuple[str, ...]) -> Shape:
        node = parents.get(path[-2:], ".".join(path))
        if node not in columns:
            return unknown_shape(path, (node,))
        return as_read_by_children(node, opaque_shape(node, ((n, "?") for n in columns[node])))

    bound = bind(query, definition.dialect, shape_of, set())
    return bound if isinstance(bound, Bound) else None


def _names(readers: Iterable[Workload]) -> str:
    return some([f"`{reader.name}`" for reader in readers], _NAMED)
