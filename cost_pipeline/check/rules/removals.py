"""Relations that dbt stops building. It drops nothing, so each stays and goes stale."""

from collections import Counter
from collections.abc import Iterator

from cost_pipeline.check.next_run.change_list import sql_object
from cost_pipeline.check.report import Remedy
from cost_pipeline.check.rules.context import Context
from cost_pipeline.check.rules.rule import Entry, Rule, has_history, listed, quoted
from cost_pipeline.manifest.project import Node, Relation
from cost_pipeline.settings.policy import Severity

REMOVED_RELATION = Rule(
    "removed_relation",
    "removed",
    "drop_relation",
    "A model is deleted, disabled or made ephemeral, and its relation goes stale. It blocks if "
    "anything is known to read it, and is `info` if the history of reads shows nobody.",
)
MOVED_RELATION = Rule(
    "moved_relation",
    "removed",
    "drop_relation",
    "The same for a new alias, schema or database.",
)
DEPRECATED_REMOVED = Rule(
    "deprecated_removed", "note", "drop_relation", "A model past its `deprecation_date` is removed."
)
READS_REMOVED = Rule(
    "reads_removed", "at_risk", "edit_sql", "A model spells out a relation that is no longer built."
)

_BUILT = ("model", "snapshot", "seed")
_LEAST_DAYS_OF_READS = 7


def abandoned_relations(context: Context) -> Iterator[Entry]:
    comparison, naming = context.comparison, context.comparison.naming
    base, head = comparison.base.nodes, comparison.head.nodes
    added = [head[uid] for uid, edit in comparison.edits.items() if edit.kind == "added"]
    taken_over = {old.unique_id for new in added if (old := naming.predecessor(new.unique_id))}
    abandoned = [
        (old, old.relation)
        for old in filter(None, map(base.get, comparison.edits))
        if old.relation and old.resource_type in _BUILT and old.unique_id not in taken_over
        if (new := head.get(old.unique_id)) is None or not new.relation or naming.moved(old, new)
    ]
    if not abandoned:
        return
    renamed = {tuple(new.raw_code.split()): new for new in reversed(added) if new.raw_code}
    readers = _Readers(context)
    # A model that moves may take over the name, and then that relation must not be dropped.
    moved = (head[old.unique_id].relation for old, _ in abandoned if old.unique_id in head)
    names_in_use = Counter(relation.identifier.lower() for relation in moved if relation)
    for old, relation in abandoned:
        uid, name, place = old.unique_id, context.name(old.unique_id), quoted(str(relation))
        new, twin = head.get(uid), renamed.get(tuple(old.raw_code.split()))
        is_moved = bool(new and new.relation)
        if new:
            how = "moves to a new relation" if is_moved else "becomes ephemeral"
        else:
            how = f"is likely renamed to {quoted(twin.label)}" if twin else "is no longer built"
        starts_afresh = has_history(old) and (is_moved or (twin is not None and new is None))
        how += ", which starts without its history" * starts_afresh
        own_name = new.relation.identifier.lower() if new and new.relation else None
        identifier, drop = relation.identifier.lower(), None
        if names_in_use[identifier] <= (own_name == identifier):
            kind = sql_object(old.config.materialized)
            drop = f"DROP {kind} IF EXISTS {old.relation_name or relation};"

        if not is_moved and (old.deprecation_date or "9999")[:10] <= context.today.isoformat():
            message = f"{name} is past its `deprecation_date` and {how}."
            yield from DEPRECATED_REMOVED.findings(
                old, [uid], message, f"Drop {place}.", statement=drop
            )
        else:
            severity, who, fix = readers.judge(old, relation, starts_afresh)
            message = f"{name} {how}. dbt leaves {place} in place, and it goes stale.{who}"
            rule, subject = (MOVED_RELATION, head[uid]) if is_moved else (REMOVED_RELATION, old)
            # Its readers have to be moved, or its history copied, before anyone drops it.
            remedy: Remedy = "migrate_by_hand" if starts_afresh else "drop_relation"
            remedy = "tell_readers" if severity == "blocking" else remedy
            yield from rule.findings(
                subject,
                [uid],
                message,
                fix,
                severity=severity,
                remedy=remedy,
                statement=drop if remedy == "drop_relation" else None,
            )
        for reader in comparison.hard_coded.get(uid, ()):
            message = f"{context.name(reader)} names {place} directly, and will get stale data."
            yield from READS_REMOVED.findings(
                head[reader], [uid], message, "Read a model through `ref`."
            )


class _Readers:
    """Finds who reads a relation by its literal name. Unlike a `ref`, they do not follow a move."""

    def __init__(self, context: Context) -> None:
        self._context, head = context, context.comparison.head
        self._sources: dict[Relation, list[str]] = {}
        for node in head.nodes.values():
            if node.resource_type == "source" and node.relation:
                self._sources.setdefault(node.relation.folded(), []).append(node.label)
        # An exposure is a tool outside dbt, so it keeps the old name even if its model moves.
        self._consumers: dict[str, list[str]] = {}
        for consumer in head.consumers.values():
            for use in consumer.uses:
                if consumer.kind == "exposure" or use.node not in head.nodes:
                    self._consumers.setdefault(use.node, []).append(consumer.name)
        usage = context.usage
        self._read_databases = {name.partition(".")[0] for name in usage.reads} if usage else set()

    def judge(
        self, node: Node, relation: Relation, starts_afresh: bool
    ) -> tuple[Severity, str, str]:
        """The severity of leaving the relation behind, a sentence on its readers, and the fix."""
        comparison, usage = self._context.comparison, self._context.usage
        known = [
            *map(comparison.label, comparison.hard_coded.get(node.unique_id, ())),
            *self._sources.get(relation.folded(), ()),
            *self._consumers.get(node.unique_id, ()),
            *(reader.name for reader in (usage.readers(relation) if usage else ())),
        ]
        if known:
            fix = f"Move its readers, drop the relation, and acknowledge {quoted(node.label)}."
            return "blocking", f" It is read by {listed(dict.fromkeys(known))}.", fix
        if starts_afresh:
            return "warning", "", "Copy the old table to the new name before this is deployed."
        if usage and self._shows_reads_of(node, relation):
            return "info", f" Nothing outside dbt read it in {usage.days} days.", "Drop it."
        return "warning", "", "Check that nothing outside dbt reads it, then drop it."

    def _shows_reads_of(self, node: Node, relation: Relation) -> bool:
        """Whether the history can be trusted when it shows no reader. It must cover enough days,
        and either show reads in the same database, or show some reads and this node's builds."""
        usage, project = self._context.usage, self._context.comparison.base.name
        assert usage
        is_covered = relation.folded().database in self._read_databases or bool(
            usage.reads and usage.node(project, node.unique_id)
        )
        return is_covered and usage.days >= _LEAST_DAYS_OF_READS
