"""Estimate what it costs to read a table, from the observed cost of the nodes that read it today.

Those nodes are called the table's "peers". If one pays $2 to read 100 bytes of each row, a new
model that reads 50 bytes of each row is estimated at $1, within a factor of `SLACK`.
"""

import functools
import statistics
from decimal import Decimal

from cost_pipeline.check.cost.amounts import INFINITY, NOTHING, UNKNOWN, ZERO, Range
from cost_pipeline.check.cost.reads import EVERY_COLUMN, Read, row_width, stored_reads
from cost_pipeline.check.cost.usage import Usage
from cost_pipeline.check.edits.statements import Side
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.next_run.through_views import is_virtual, node_on, readers, runs_sql
from cost_pipeline.sql.row_origins import summarises

SLACK = 3
"""An estimate by proportion is taken to be right within this factor."""
_PEERS = 12


class Observations:
    def __init__(self, comparison: Comparison, usage: Usage) -> None:
        self._comparison = comparison
        self._usage = usage
        self.reads = functools.cache(functools.partial(stored_reads, comparison))
        self._peers = functools.cache(self._find_peers)
        self.build_cost = functools.cache(self._cost_of_building)

    @functools.cached_property
    def _dollars_per_byte(self) -> Decimal | None:
        nodes = self._usage.projects.get(self._comparison.head.name, {}).values()
        rates = [
            n.cost / n.bytes_billed
            for n in nodes
            if n.cost and n.bytes_billed and not (n.prepaid or n.by_time)
        ]
        return statistics.median(rates) if rates else None

    @functools.cached_property
    def any_build(self) -> Range:
        """What a small build of this project costs, for a node that reads no table."""
        nodes = self._usage.projects.get(self._comparison.head.name, {}).values()
        costs = [node.cost for node in nodes if node.cost]
        return (
            Range.around(min(costs), ZERO, statistics.median(costs) * SLACK) if costs else UNKNOWN
        )

    def cost(self, uid: str) -> Decimal | None:
        seen = self._usage.node(self._comparison.head.name, uid)
        return seen.cost if seen else None

    def part(self, table: str, read: Read, side: Side = "head") -> Decimal:
        """The fraction of each row's bytes that the read takes, from 0 to 1."""
        whole = self.width(side, table, Read(frozenset({EVERY_COLUMN})))
        return min(self.width(side, table, read) / whole, Decimal(1))

    def from_peers(self, side: Side, uid: str) -> Range:
        """One run of a node that has no history of its own."""
        reads = self.reads(side, uid)
        if reads is None:
            return UNKNOWN
        each = (self.new_read(side, table, read) for table, read in reads.items())
        return sum(each, NOTHING)

    def new_read(self, side: Side, table: str, read: Read) -> Range:
        """What one read of a table costs. It is estimated from the table's peers; failing that,
        from its size in the catalog; failing that, from what the table costs to build."""
        node, size = node_on(self._comparison, side, table), self.width(side, table, read)
        if node is None or node.resource_type == "seed":
            return NOTHING
        rates = {
            peer: (self.cost(peer) or ZERO)
            * self.shares(peer, reads)[table]
            / self.width("base", table, reads[table])
            for peer, reads in self._peers(table)
            if reads[table].windowed == read.windowed
        }
        was_stored = not is_virtual(self._comparison.base.nodes.get(table))
        if rates and was_stored:
            each = Range.around(statistics.median(rates.values()), *rates.values()).widened(SLACK)
            if not read.windowed and all(map(self._reads_increments, rates)):
                each += Range(ZERO, ZERO, INFINITY)
            return each * size
        part = self.part(table, read, side)
        if was_stored and node.catalog and node.catalog.bytes and self._dollars_per_byte:
            whole = node.catalog.bytes * self._dollars_per_byte
            return Range(ZERO, None if read.windowed else whole * part, whole)
        if not runs_sql(node) or (node.is_incremental and self.cost(table) is not None):
            return UNKNOWN
        # Nobody is seen to read it. A table is seldom larger than what was read to build it.
        built = self.build_cost(side, table)
        sql = self._comparison.sql(side, table).full or ""
        if built.expected is None:
            return Range(ZERO, None, built.high)
        is_small = summarises(self._comparison.queries.get(sql), self._comparison.dialect)
        return Range(ZERO, ZERO if is_small else built.expected * part, built.high)

    def _reads_increments(self, uid: str) -> bool:
        """Whether the peer is incremental and filtered. It may then read only a little of the
        table, so its cost gives no upper bound for a reader of the whole."""
        node = self._comparison.base.nodes[uid]
        return node.is_incremental and self._comparison.statements.is_filtered("base", uid)

    def _cost_of_building(self, side: Side, table: str) -> Range:
        seen = self.cost(table) if runs_sql(self._comparison.base.nodes.get(table)) else None
        return self.from_peers(side, table) if seen is None else Range.exactly(seen)

    def _find_peers(self, table: str) -> list[tuple[str, dict[str, Read]]]:
        """Nodes with a known cost that read the table. Those with the fewest parents come first, as
        more of their cost is due to this table."""
        nodes = self._comparison.base.nodes
        seen = [
            uid
            for uid in readers(self._comparison, "base", table)
            if runs_sql(nodes[uid]) and self.cost(uid) is not None
        ]
        seen.sort(key=lambda uid: (len(nodes[uid].parents), uid))
        peers = ((uid, self.reads("base", uid)) for uid in seen[:_PEERS])
        return [(uid, reads) for uid, reads in peers if reads and table in reads]

    def shares(self, uid: str, reads: dict[str, Read]) -> dict[str, Decimal]:
        """Split a node's cost among the tables that it reads, as fractions that add up to 1.

        Each table is weighted by the most that reading it can cost. If some peer's whole build
        costs $1, the same read of that table cannot cost more than $1.
        """
        weights = {}
        for table, read in reads.items():
            ceilings = (
                (self.cost(peer) or ZERO) / self.width("base", table, theirs[table])
                for peer, theirs in [*self._peers(table), (uid, reads)]
                if theirs[table].windowed == read.windowed
            )
            weights[table] = min(ceilings) * self.width("base", table, read)
        whole = sum(weights.values())
        return {t: w / whole if whole else Decimal(1) / len(reads) for t, w in weights.items()}

    def width(self, side: Side, table: str, read: Read) -> Decimal:
        return Decimal(row_width(self._comparison, side, table, read.columns))
