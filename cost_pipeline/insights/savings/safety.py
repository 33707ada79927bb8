"""Whether a model's SQL shows that an edit leaves its table as it was. Unknown is never safe.

Each question is asked of the model and of the views and ephemeral models that it reads, since
their SQL runs as part of its own.
"""

import re
from collections.abc import Iterator

from cost_pipeline.insights.nodes import UNSTORED, NodeKey
from cost_pipeline.insights.savings.facts import Definition, Facts
from cost_pipeline.manifest import hooks, jinja
from cost_pipeline.sql import tree
from cost_pipeline.sql.dialects import DIALECTS
from cost_pipeline.sql.queries import Queries
from cost_pipeline.sql.row_origins import (
    RowCopy,
    gives_the_same_rows,
    row_copy,
    tables_read,
    takes_all_newer_rows,
)
from cost_pipeline.sql.volatile import looks_volatile

_UNSEEN_JINJA = frozenset({"volatile", "query", "env"})
_TESTS_WITHOUT_A_CLOCK = ("unique", "not_null", "accepted_values", "relationships")
_DATE = re.compile(r"(?<!\d)(?:\d{4}-\d\d-\d\d|20\d\d[01]\d[0-3]\d|1\d{9}(?:\d{3})?(?!\d))")
"""As in `2026-03-02T08:00`, `20260302`, or seconds or milliseconds since 1970."""
_WHEN_ADDED = re.compile(
    r"_?(\w+_)?(created|inserted|loaded|ingested|received|occurred|event|collector)_"
    r"(at|on|date|time|timestamp|ts|tstamp)"
)
_CHANGES = re.compile(r"updated|modified|changed|deleted|synced|status|state$|valid_to|^is_")
"""A table with a column like these has rows that change after they are added."""


def has_hooks(facts: Facts, key: NodeKey) -> bool:
    definition = facts.definition(key)
    return definition is not None and hooks.has_hooks(definition.node)


def may_be_stored(facts: Facts, view: NodeKey) -> bool:
    """As a table it has the same rows: they depend on neither the time nor who reads them."""
    behind = facts.lineage.ancestors(view, through_tables=False)
    for key in (view, *(each for each in behind if facts.lineage[each].materialized in UNSTORED)):
        if (definition := facts.definition(key)) is None:
            continue
        node, query = definition.node, _parsed(definition)
        if query and not gives_the_same_rows(query, definition.dialect):
            return False
        if not query and looks_volatile(node.compiled_code or node.raw_code):
            return False
    return True


def is_repeatable(facts: Facts, key: NodeKey) -> bool:
    """Run again on the same tables, it gives the same rows: no clock, chance or unseen input."""
    ancestors = list(facts.lineage.ancestors(key, through_tables=False))
    relations = (facts.lineage[each].relation or "" for each in (key, *ancestors))
    known = {tuple(relation.split("."))[-2:] for relation in relations}
    for each in (key, *(a for a in ancestors if facts.lineage[a].materialized in UNSTORED)):
        definition = facts.definition(each)
        if definition is None or has_hooks(facts, each):
            return False
        node = definition.node
        if node.config.option("hours_to_expiration"):  # Only a rebuild keeps the table alive.
            return False
        if node.test_name in _TESTS_WITHOUT_A_CLOCK and "where" not in node.config.other:
            continue
        query = settled_query(definition)
        if query is None or not gives_the_same_rows(query, definition.dialect):
            return False
        if any(path[-2:] not in known for path in tables_read(query)):
            return False
        if node.is_incremental and not _has_caught_up_after_one_run(definition, query):
            return False
    return True


def _has_caught_up_after_one_run(definition: Definition, query: tree.Query) -> bool:
    """An incremental model may append on every run, or work through its input a batch at a time."""
    node = definition.node
    if node.config.incremental_predicates or node.config.incremental_strategy == "microbatch":
        return False
    replaces = definition.behaviour.strategy(node.config).replaces in ("key", "partitions", "table")
    own = node.relation.folded().parts[-2:] if node.relation else ()
    if own in {path[-2:] for path in tables_read(query)}:
        return takes_all_newer_rows(query, own, may_overlap=replaces)
    return replaces


def column_of_new_rows(facts: Facts, key: NodeKey) -> tuple[str, NodeKey, str] | None:
    """The column that tells a table's new rows from its old ones, if the old ones cannot change.

    Every model from it back to a source must copy one input row by row. The source must show no
    sign of updates, in its columns or in the ledger. Also gives the table that the model's own
    query scans, and the column's name there.
    """
    chain = list(_copies(facts, key))
    source = facts.lineage.parents(chain[-1][0])[0] if chain else None
    definition = facts.definition(source) if source else None
    if definition is None or definition.node.resource_type != "source":
        return None
    node = definition.node
    names = [
        each.name for each in (node.catalog.columns if node.catalog else node.declared_columns)
    ]
    names += [name for _, copy in chain for name in copy.columns_read]
    if any(_CHANGES.search(name.lower()) for name in names):
        return None
    if facts.is_changed_in_place(str(node.relation.folded()) if node.relation else ""):
        return None
    for column in chain[0][1].copied:
        name: str | None = column
        scanned = None
        for model, copy in chain:
            name = copy.source_of(name) if name else None
            parent = facts.lineage.parents(model)[0]
            if name and not scanned and facts.lineage[parent].materialized not in UNSTORED:
                scanned = parent, name
        if name and scanned and _WHEN_ADDED.fullmatch(name):
            return column, *scanned
    return None


def _copies(facts: Facts, key: NodeKey) -> Iterator[tuple[NodeKey, RowCopy]]:
    """The model, its parent and so on, for as long as each copies one parent row by row."""
    while (definition := facts.definition(key)) and len(definition.node.parents) == 1:
        node = definition.node
        is_plain = node.config.materialized in ("table", "view") and not has_hooks(facts, key)
        query = settled_query(definition) if is_plain else None
        copy = query and row_copy(query, definition.dialect)
        if not copy:
            return
        yield key, copy
        key = facts.lineage.parents(key)[0]


def settled_query(definition: Definition) -> tree.Query | None:
    """The compiled SQL, if it is what every run executes."""
    node, sql = definition.node, definition.node.compiled_code or ""
    # A date that Jinja put there may come from `--vars`, and be another tomorrow.
    written = node.raw_code
    if jinja.vars_in(written):
        written = " ".join(jinja.read(written).texts)  # A var's default is not what a job passes.
    if definition.traits & _UNSEEN_JINJA or {*_DATE.findall(sql)} - {*_DATE.findall(written)}:
        return None
    # The manifest may hold the SQL of a full refresh. That of a normal run reads its own table.
    if "incremental" in definition.traits and not (
        node.relation_name and node.relation_name in sql
    ):
        return None
    return _parsed(definition)


def _parsed(definition: Definition) -> tree.Query | None:
    node, dialect = definition.node, definition.dialect
    if not node.compiled_code or node.language != "sql" or dialect not in DIALECTS:
        return None
    query = Queries(dialect).get(node.compiled_code)
    return None if isinstance(query, str) else query
