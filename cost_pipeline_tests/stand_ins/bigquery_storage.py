"""The logical bytes of BigQuery's tables, by column and partition, and how many a scan pays for."""

from collections import defaultdict
from dataclasses import dataclass, field

import pyarrow as pa
import sqlglot
from sqlglot import exp


@dataclass
class Table:
    scale: int
    partition_by: str | None = None
    """A DuckDB expression over the table's columns."""
    cluster_by: tuple[str, ...] = ()
    external: bool = False
    row_security: bool = False
    schema: pa.Schema | None = None
    sizes: dict = field(default_factory=dict)
    """Bytes of each column, by partition and cluster."""


class Storage:
    def __init__(self, db):
        self.tables = {}
        self._db = db

    def meter(self, job, found, estimate):
        """A column of a partition is paid for once, however often the statement reads it."""
        read = defaultdict(set)
        job.accuracy = "PRECISE"
        for scan in found:
            table = self.tables[scan.table]
            job.hidden |= table.row_security
            if estimate and table.external:
                job.accuracy = "LOWER_BOUND"
                continue
            if table.cluster_by and job.accuracy == "PRECISE":
                job.accuracy = "UPPER_BOUND"
            for block in self._blocks(scan, estimate):
                read[scan.table, block] |= scan.columns
        job.tables = tuple(sorted({scan.table for scan in found}))
        job.bytes_processed = sum(
            size
            for (name, block), columns in read.items()
            for column, size in self.tables[name].sizes[block].items()
            if column in columns or "*" in columns
        )

    def _blocks(self, scan, estimate):
        """Partitions are pruned before a query runs; clusters only while it does."""
        table = self.tables[scan.table]
        blocks = set(table.sizes)
        keys = [table.partition_by, None if estimate else next(iter(table.cluster_by), None)]
        for position, key in enumerate(keys):
            columns = _column_names(sqlglot.parse_one(key, "duckdb")) if key else set()
            usable = [f for f in scan.filters if _column_names(f) <= columns and _prunes(f)]
            if key and usable:
                where = exp.and_(*usable).sql("duckdb")
                sql = f'select distinct ({key})::text from "{scan.table}" where {where}'
                kept = {value for (value,) in self._db.execute(sql).fetchall()}
                blocks = {block for block in blocks if block[position] in kept}
        return blocks

    def measure(self, name):
        table = self.tables[name]
        table.schema = self._db.sql(f'from "{name}" limit 0').to_arrow_table().schema
        keys = (table.partition_by or "null", next(iter(table.cluster_by), "null"))
        sums = [
            f"sum({_size(exp.column(f.name, quoted=True).sql(), f.type)})" for f in table.schema
        ]
        outputs = ", ".join([*(f"({key})::text" for key in keys), *sums])
        rows = self._db.execute(f'select {outputs} from "{name}" group by 1, 2').fetchall()
        names = [column.lower() for column in table.schema.names]
        table.sizes = {
            row[:2]: {c: (size or 0) * table.scale for c, size in zip(names, row[2:], strict=True)}
            for row in rows
        }

    def meter_rewrite(self, job, target, found, touched):
        """Add every column of the partitions that change. A dry run cannot know which do."""
        table = self.tables[target.name]
        if not table.partition_by:
            partitions = {partition for partition, _ in table.sizes}
        elif touched is None:
            partitions = {partition for partition, _ in self._blocks(found[-1], estimate=True)}
            job.accuracy = "UPPER_BOUND"
        else:
            rows = f"from {target.sql('duckdb')} where {touched}"
            keys = self._db.execute(f"select distinct ({table.partition_by})::text {rows}")
            partitions = {key for (key,) in keys.fetchall()}
        job.bytes_processed += sum(
            sum(sizes.values()) for (key, _), sizes in table.sizes.items() if key in partitions
        )


def _column_names(expression):
    return {column.name.lower() for column in expression.find_all(exp.Column)}


def _prunes(condition):
    """The partition column must stand alone, or inside a function that keeps its order."""
    keeps_order = (
        exp.Predicate | exp.Connector | exp.Not | exp.Paren | exp.Date | exp.TsOrDsToDate
        | exp.Timestamp | exp.DateTrunc | exp.TimestampTrunc | exp.DatetimeTrunc | exp.DateAdd
        | exp.DateSub | exp.TimestampAdd | exp.TimestampSub
    )  # fmt: skip
    for node in condition.find_all(exp.Column):
        while node is not condition:
            node = node.parent
            to_time = isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.TEMPORAL_TYPES)
            if not (to_time or isinstance(node, keeps_order)):
                return False
    return True


def _size(value, kind, depth=0):
    """DuckDB SQL for the logical bytes of one value."""
    if pa.types.is_struct(kind):
        return " + ".join(_size(f"{value}['{f.name}']", f.type, depth) for f in kind)
    if pa.types.is_list(kind):
        item = _size(f"x{depth}", kind.value_type, depth + 1)
        return f"coalesce(list_sum(list_transform({value}, lambda x{depth}: {item})), 0)"
    if pa.types.is_string(kind) or pa.types.is_binary(kind):
        length = "strlen" if pa.types.is_string(kind) else "octet_length"
        return f"coalesce(2 + {length}({value}), 0)"
    numeric = pa.types.is_decimal(kind) and kind.scale > 0
    width = 1 if pa.types.is_boolean(kind) else 16 if numeric else 8
    return f"if({value} is null, 0, {width})"
