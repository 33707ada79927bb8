"""Tables that are written and that nobody reads: dbt's, other writers', and those dbt left behind.

"Unread" is said only where a read would have shown: see `reads_would_show`.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.insights.nodes import UNSTORED, NodeKey, is_test, node_type
from cost_pipeline.insights.savings.dbt_changes import change_models, model_edit
from cost_pipeline.insights.savings.facts import PATH, Cut, Facts, Fall, ReadCoverage
from cost_pipeline.insights.savings.offer import Change, Missing, Offer, Offered
from cost_pipeline.insights.savings.safety import has_hooks
from cost_pipeline.insights.savings.wording import certainty_of, on_shared_compute, times_a_day
from cost_pipeline.manifest.graph import reachable
from cost_pipeline.words import count, some

T = TypeVar("T", bound=Hashable)

_LEAST_DAYS_UNREAD = 32
"""Long enough for a monthly reader to have shown."""
_TABLES = ("table", "incremental")
_NAMED = 4
_UNSEEN_READERS = (
    "A reader that the ledger cannot see would break: one in another project or workspace, a copy "
    "or direct read of the table's files, or one that runs less often than the days on record."
)


def unread_models(facts: Facts) -> Iterator[Offer | Missing]:
    """A dead end of the graph: tables that feed only each other and their own tests."""
    lineage = facts.lineage
    yield from _missing_reads(facts)
    needed = _needed_nodes(facts)
    tables = [key for key, info in lineage.nodes.items() if info.materialized in _TABLES]
    unread = {key for key in tables if key not in needed}
    # Whatever selects from a disabled model has to go with it, or dbt will not compile.
    dead = unread | reachable(unread, lineage.children)

    def neighbours(key: NodeKey) -> Iterator[NodeKey]:
        return (each for each in (*lineage.parents(key), *lineage.children(key)) if each in dead)

    chains = [
        (chain, Cut(workloads))
        for chain in _connected(sorted(dead, key=str), neighbours)
        if (workloads := tuple(filter(None, (facts.workload(k.node, k.project) for k in chain))))
    ]
    for (chain, cut), fall in zip(chains, facts.replay([cut for _, cut in chains]), strict=True):
        if fall.is_real and any(workload.key in unread for workload in cut.workloads):
            yield _stop_models(facts, chain, cut, fall)


def _missing_reads(facts: Facts) -> Iterator[Missing]:
    writing = {w.platform for w in facts.workloads if w.project or facts.writes(w.subject)}
    for platform in sorted(writing):
        if (edits := facts.edits(platform)) is None:
            continue
        coverage, what = facts.coverage(platform), "Unread models and tables"
        if coverage is None:
            yield Missing(edits.reads_table, what)
        elif coverage.unseen:
            yield Missing(
                edits.reads_table, what, f"of {_accounts(facts, platform, coverage.unseen)}"
            )
        elif not _is_long_enough(coverage):
            yield Missing(edits.reads_table, what, f"for {_LEAST_DAYS_UNREAD} days")


def _needed_nodes(facts: Facts) -> set[NodeKey]:
    """The nodes that something uses or may use, and all that they are built from."""
    lineage = facts.lineage
    current = {key: info for key, info in lineage.nodes.items() if info.materialized is not None}
    by_relation = {info.relation: key for key, info in current.items() if info.relation}
    platforms = {workload.project: workload.platform for workload in facts.workloads}
    # Nodes read a model that is also a source with no edge in the graph, however seldom they run.
    sources = {i.relation for key, i in lineage.nodes.items() if node_type(key.node) == "source"}

    def may_be_used(key: NodeKey) -> bool:
        info, relation = current[key], current[key].relation or ""
        if is_test(key):
            return False
        if info.has_consumers or node_type(key.node) != "model" or relation in sources:
            return True
        if any(NodeKey(key.project, each or "") not in current for each in facts.readers(relation)):
            return True
        if info.materialized in UNSTORED:
            return False
        return (
            info.materialized not in _TABLES
            or not reads_would_show(facts, platforms.get(key.project), relation)
            or facts.age(key.node) < _LEAST_DAYS_UNREAD
        )

    def needs(key: NodeKey) -> Iterator[NodeKey]:
        yield from lineage.parents(key)
        # A test of two models keeps both; and a table may be named without `ref`.
        for test in filter(is_test, lineage.children(key)):
            if lineage.tested(test) in (key, None):
                yield test
        for relation in facts.reads(key.node):
            if relation in by_relation:
                yield by_relation[relation]

    used = set(filter(may_be_used, current))
    needed = used | reachable(used, needs)
    # A hook may export the table. Definitions are slow to read, so this comes last.
    hooked = {key for key in current.keys() - needed if not is_test(key) and has_hooks(facts, key)}
    return needed | hooked | reachable(hooked, needs) if hooked else needed


def _stop_models(facts: Facts, chain: Sequence[NodeKey], cut: Cut, fall: Fall) -> Offer:
    lineage = facts.lineage
    models = [key for key in chain if not is_test(key)]
    built = sorted((w for w in cut.workloads if not is_test(w.key)), key=lambda w: -w.cost)
    ends = [key for key in models if all(map(is_test, lineage.children(key)))]
    last = next((w.key for w in built if w.key in ends), ends[0])
    tables = [
        relation
        for key in models
        if lineage[key].materialized in _TABLES and (relation := lineage[key].relation)
    ]
    name, others = short_name(last.node), [key for key in models if key != last]
    platform = built[0].platform
    evidence = [
        f"`{short_name(built[0].subject)}` is built {times_a_day(built[0].runs)}. With tests, "
        f"{'these cost' if others else 'it costs'} {facts.money(fall.attributed)}, and no other "
        "model or exposure depends on "
        + (f"them: {_listed(short_name(key.node) for key in models)}." if others else "it."),
        _no_reads(facts, platform, tables),
        *on_shared_compute(facts, fall),
    ]
    change = change_models([model_edit(facts, key, {"enabled": False}) for key in models])
    return _with_storage(
        facts,
        platform,
        tables,
        Offer(
            subject=last.node,
            project=last.project,
            daily=fall.daily,
            falls=fall.by_workload,
            certainty=certainty_of(fall),
            title=f"Stop building `{name}`"
            + (f" and {count(len(others), 'more model')}" if others else "")
            + _which_nobody_read(facts, platform),
            evidence=tuple(evidence),
            change=change,
            trade_off=_UNSEEN_READERS,
        ),
    )


def unread_tables(facts: Facts) -> Iterator[Offer]:
    """A schedule outside dbt whose every output is a table that only its writers read."""
    in_dbt = {info.relation for info in facts.lineage.nodes.values()}

    def fellow_writers(subject: str | None) -> Iterator[str | None]:
        return (each for table in facts.writes(subject or "") for each in facts.writers(table))

    def may_stop(subject: str | None) -> bool:
        workload = facts.workload(subject or "")
        return (
            workload is not None
            and facts.age(workload.subject) >= _LEAST_DAYS_UNREAD
            and all(
                table not in in_dbt
                and not table.startswith(PATH)
                and reads_would_show(facts, workload.platform, table)
                and set(facts.readers(table)) <= set(facts.writers(table))
                for table in facts.writes(workload.subject)
            )
        )

    writers: list[str | None] = [
        each.subject for each in facts.workloads if not each.project and facts.writes(each.subject)
    ]
    cuts = [
        Cut(tuple(sorted(filter(None, map(facts.workload, group)), key=lambda w: -w.cost)))
        for found in _connected(filter(may_stop, writers), fellow_writers)
        if all(map(may_stop, found)) and (group := list(filter(None, found)))
    ]
    for cut, fall in zip(cuts, facts.replay(cuts), strict=True):
        writer = cut.workloads[0]
        edits = facts.edits(writer.platform)
        stops = [edits.stop(facts, each) for each in cut.workloads] if edits else [None]
        if not (fall.is_real and all(stops)) or stops[0] is None:
            continue
        tables = sorted({table for each in cut.workloads for table in facts.writes(each.subject)})
        called = "" if writer.subject.startswith("query:") else f", `{writer.name}`,"
        lines = dict.fromkeys(stop.edit for stop in stops if stop)
        offer = Offer(
            subject=writer.subject,
            daily=fall.daily,
            falls=fall.by_workload,
            certainty=certainty_of(fall),
            title=f"Stop writing {_listed(tables)}{_which_nobody_read(facts, writer.platform)}",
            evidence=(
                f"Its writer{called} runs {times_a_day(writer.runs)} for "
                f"{facts.money(fall.attributed)}, and writes nothing else.",
                _no_reads(facts, writer.platform, tables),
                *on_shared_compute(facts, fall),
            ),
            change=replace(stops[0], edit="\n".join(lines)),
            trade_off=f"{_UNSEEN_READERS} So would anything else that the writer does, such as "
            "calling an API.",
            details={"tables": "\n".join(tables)},
        )
        yield _with_storage(facts, writer.platform, tables, offer)


def has_no_writer_left(facts: Facts, offered: Offered) -> bool | None:
    """False while anything writes the tables: an edited query has a new id, but has not stopped."""
    tables = offered.details.get("tables", "").splitlines()
    writers = (writer for table in tables for writer in facts.writers(table))
    return False if any(facts.workload(writer or "") for writer in writers) else None


def abandoned_relations(facts: Facts) -> Iterator[Offer]:
    """dbt never drops what it stops building."""
    for stale in facts.stale_relations():
        relation, edits = stale.relation, facts.edits(stale.platform)
        if edits is None:
            continue
        if stale.is_still_read:
            reads = "Something still read it, and gets stale data: move that first."
        elif reads_would_show(facts, stale.platform, relation):
            reads = _no_reads(facts, stale.platform, [relation])
        else:
            reads = "The ledger cannot show whether anything reads it."
        storage = facts.storage(relation)
        daily = storage.daily if storage else None
        yield Offer(
            subject=f"table:{relation}",
            project=stale.key.project,
            daily=daily,
            falls={storage.workload: daily} if storage and storage.workload and daily else {},
            certainty="measured",
            title=f"Drop `{relation}`, which dbt no longer builds",
            evidence=(
                f"`{short_name(stale.key.node)}` last built it on {stale.last_built}, and no node "
                "in the project does now.",
                reads,
                f"Its storage cost is {'unknown' if daily is None else facts.money(daily)}.",
            ),
            change=Change(
                action="Once nothing needs it, run:", edit=f"drop table {edits.quoted(relation)};"
            ),
            trade_off="Its rows are gone for good once time travel has passed.",
            details={"node": stale.key.node},
        )


def _with_storage(facts: Facts, platform: str, tables: Sequence[str], offer: Offer) -> Offer:
    """Add the statements that drop the tables, and the storage that goes with them."""
    falls, stored = dict(offer.falls), 0.0
    for storage in filter(None, map(facts.storage, tables)):
        stored += storage.daily or 0
        if storage.workload and storage.daily:
            falls[storage.workload] = falls.get(storage.workload, 0) + storage.daily
    edits = facts.edits(platform)
    drops = [f"drop table {edits.quoted(table)};" for table in tables] if edits else []
    then = (f"Once nobody has missed the data, run: {' '.join(drops)}",) if drops else ()
    return replace(
        offer,
        daily=(offer.daily or 0) + stored,
        falls=falls,
        evidence=(*offer.evidence, *[f"Storage adds {facts.money(stored)}."] * bool(stored)),
        change=replace(offer.change, next_steps=then),
    )


def reads_would_show(facts: Facts, platform: str | None, relation: str) -> bool:
    """A month of everyone's reads is on record, some in or of the relation's project or catalog."""
    coverage = facts.coverage(platform) if platform else None
    return (
        coverage is not None
        and _is_long_enough(coverage)
        and not coverage.unseen
        and relation.partition(".")[0] in {*coverage.databases, *coverage.accounts}
    )


def _is_long_enough(coverage: ReadCoverage) -> bool:
    """A team may read nothing at weekends, so half of the days will do."""
    return coverage.period.days >= _LEAST_DAYS_UNREAD and 2 * coverage.days >= _LEAST_DAYS_UNREAD


def _which_nobody_read(facts: Facts, platform: str) -> str:
    coverage = facts.coverage(platform)
    assert coverage
    return f", which nobody read in {coverage.period.days} days"


def _no_reads(facts: Facts, platform: str, tables: Collection[str]) -> str:
    coverage = facts.coverage(platform)
    assert coverage
    return (
        f"Nothing else read {_listed(tables)} on the {coverage.days} days with reads on record "
        f"from {coverage.period}, in {_accounts(facts, platform, coverage.accounts)}."
    )


def _accounts(facts: Facts, platform: str, accounts: Sequence[str]) -> str:
    noun = edits.account if (edits := facts.edits(platform)) else "account"
    return f"the {noun}{'s' * (len(accounts) > 1)} {some(accounts, _NAMED)}"


def _listed(names: Iterable[str]) -> str:
    return some([f"`{name}`" for name in sorted(names)], _NAMED)


def _connected(items: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> Iterator[list[T]]:
    seen: set[T] = set()
    for item in items:
        if item not in seen:
            group = {item} | reachable([item], neighbours)
            seen |= group
            yield sorted(group, key=str)
