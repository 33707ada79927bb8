"""Runs GoogleSQL on DuckDB, and bills it by BigQuery's published on-demand rules.

A simulation, written from the service's documentation. It shares no code with the product.
"""

import threading
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date

import duckdb
import pyarrow as pa
import sqlglot
from sqlglot import exp
from sqlglot.optimizer.qualify import qualify

from cost_pipeline_tests.stand_ins.bigquery_meter import Scan, conjuncts, filters_on, scans

MIB = 2**20


class JobError(Exception):
    def __init__(self, reason, message):
        super().__init__(message)
        self.reason = reason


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


@dataclass
class Job:
    sql: str
    statement_type: str = "SELECT"
    bytes_processed: int = 0
    accuracy: str = "PRECISE"
    hidden: bool = False
    tables: tuple[str, ...] = ()
    result: pa.Table = field(default_factory=lambda: pa.table({}))

    @property
    def bytes_billed(self):
        return max(-(-self.bytes_processed // MIB), 10 * len(self.tables)) * MIB

    @property
    def rows(self):
        return self.result.to_pylist()


class Engine:
    def __init__(self, project="p", scale=1):
        self.project = project
        self.scale = scale
        self.today = date(2026, 1, 15)
        self.jobs = []
        self.denied = set()
        self._tables = {}
        self._views = {}
        self._lock = threading.RLock()
        self._db = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
        self._db.execute("set TimeZone = 'UTC'")

    def add_table(self, name, rows, *, scale=None, **options):
        """Store an Arrow table or the result of DuckDB SQL. One row counts as `scale` rows."""
        with self._lock:
            if not isinstance(rows, str):
                self._db.register("given", rows)
                rows = "from given"
            self._db.execute(f'create or replace table "{name}" as {rows}')
            self._views.pop(name, None)
            self._tables[name] = Table(scale or self.scale, **options)
            self._measure(name)

    def deny(self, name):
        self.denied.add(name)

    def execute(self, sql, *, dry_run=False, max_bytes_billed=None, location=None):
        with self._lock:
            try:
                statement = self._parse(sql)
                job = Job(sql)
                act = self._plan(statement, job, location, estimate=True, dry_run=dry_run)
                if dry_run:
                    return job
                if max_bytes_billed and job.bytes_billed > max_bytes_billed:
                    raise JobError(
                        "bytesBilledLimitExceeded",
                        f"Query exceeded limit for bytes billed: {max_bytes_billed}. "
                        f"{job.bytes_billed} or higher required.",
                    )
                if job.accuracy != "PRECISE":
                    self._plan(statement, job, location, estimate=False, dry_run=False)
                act()
            except (sqlglot.errors.SqlglotError, duckdb.Error) as error:
                raise JobError("invalidQuery", f"{_wording(error)} at [1:1]") from error
            self.jobs.append(job)
            return job

    def _parse(self, sql):
        statements = [s for s in sqlglot.parse(sql, "bigquery") if s and s.key != "semicolon"]
        if len(statements) != 1:
            raise JobError("invalidQuery", "The stand-in runs one statement at a time")
        return statements[0]

    def _plan(self, statement, job, location, *, estimate, dry_run):
        """Fill in the job's bytes and schema. Returns the function that carries it out."""
        if isinstance(statement, exp.Query):
            query = self._resolve(statement, location)
            self._meter(job, self._scans(query), estimate)
            job.result = self._describe(query)
            return lambda: setattr(job, "result", self._fetch(query.sql("duckdb")))
        if isinstance(statement, exp.Create) and statement.expression:
            return self._plan_create(statement, job, location, estimate)
        if isinstance(statement, exp.Drop):
            name = self._name(statement.find(exp.Table))
            job.statement_type = f"DROP_{statement.kind}"
            return lambda: (self._tables.pop(name, None), self._views.pop(name, None))
        if isinstance(statement, exp.Merge | exp.Insert | exp.Delete):
            return self._plan_change(statement, job, location, estimate, dry_run)
        raise JobError("invalidQuery", "Syntax error: Unexpected statement at [1:1]")

    def _plan_create(self, statement, job, location, estimate):
        name = self._name(statement.this.find(exp.Table))
        query = self._resolve(statement.expression, location)
        job.result = self._describe(query)
        if statement.kind == "VIEW":
            job.statement_type = "CREATE_VIEW"
            return lambda: (
                self._tables.pop(name, None),
                self._views.update({name: statement.expression}),
            )
        job.statement_type = "CREATE_TABLE_AS_SELECT"
        self._meter(job, self._scans(query), estimate)
        partition = statement.find(exp.PartitionedByProperty)
        cluster = statement.find(exp.ClusterProperty, exp.Cluster)
        return lambda: self.add_table(
            name,
            query.sql("duckdb"),
            partition_by=partition.this.sql("duckdb") if partition else None,
            cluster_by=tuple(c.name for c in cluster.find_all(exp.Column)) if cluster else (),
        )

    def _plan_change(self, statement, job, location, estimate, dry_run):
        job.statement_type = statement.key.upper()
        change = self._resolve(statement, location)
        target = change.this.find(exp.Table)
        if isinstance(change, exp.Insert):
            target.set("alias", None)
            self._meter(job, self._scans(change.expression), estimate)
        else:
            found, touched = self._change_scans(change, target)
            self._meter(job, found, estimate)
            if touched:
                self._meter_rewrite(job, target, found, None if dry_run else touched)
        text = change.sql("duckdb")
        self._db.execute(f"explain {text}")
        return lambda: (self._db.execute(text), self._measure(target.name))

    def _change_scans(self, change, target):
        """What a MERGE or DELETE reads, and a DuckDB condition for the rows that it rewrites."""
        if isinstance(change, exp.Delete):
            condition = change.args["where"].this
            reader = exp.select("1").from_(target.copy()).where(condition.copy())
            return self._scans(reader), condition.sql("duckdb")
        source, on = change.args["using"], change.args["on"]
        matched = f"exists (from {source.sql('duckdb')} where {on.sql('duckdb')})"
        touched, limits = [], []
        for when in change.args["whens"].expressions:
            if when.args.get("matched") or when.args.get("source"):
                extra = when.args.get("condition") or exp.true()
                side = matched if when.args.get("matched") else f"not {matched}"
                touched.append(f"({side} and ({extra.sql('duckdb')}))")
                limits += [extra] if when.args.get("source") else []
        found = self._scans(exp.select("*").from_(source.copy()))
        conditions = [c for part in (on, *limits) for c in conjuncts(part)]
        named = [column for c in conditions for column in c.find_all(exp.Column)]
        columns = {c.name.lower() for c in named if c.table.lower() == target.alias.lower()}
        if columns or touched:
            found.append(Scan(target.name, columns, filters_on(target.alias, conditions)))
        return found, " or ".join(touched)

    def _meter_rewrite(self, job, target, found, touched):
        """Add every column of the partitions that change. A dry run cannot know which do."""
        table = self._tables[target.name]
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

    def _name(self, table):
        return f"{table.catalog or self.project}.{table.db}.{table.name}"

    def _resolve(self, node, location, ctes=None):
        """Replace CTEs and views with their queries, and name tables as DuckDB stores them."""
        node, ctes = node.copy(), dict(ctes or {})
        if (with_ := node.args.get("with_")) and not with_.recursive:
            for cte in with_.pop().expressions:
                ctes[cte.alias.lower()] = self._resolve(cte.this, location, ctes)

        def replace(child):
            if child is not node and isinstance(child, exp.Query) and child.args.get("with_"):
                return self._resolve(child, location, ctes)
            if isinstance(child, exp.CurrentDate | exp.CurrentTimestamp | exp.CurrentDatetime):
                kind = child.key.removeprefix("current")
                return sqlglot.parse_one(f"cast('{self.today}' as {kind})", "bigquery")
            if isinstance(child, exp.SessionUser):
                return exp.Literal.string(f"costs@{self.project}.iam.gserviceaccount.com")
            if not isinstance(child, exp.Table):
                return child
            alias = child.alias or child.name.rpartition(".")[2]
            if not child.db:
                query = ctes.get(child.name.lower())
                return query.subquery(alias) if query else child
            name = self._check_access(self._name(child), location)
            if name in self._views:
                return self._resolve(self._views[name], location).subquery(alias)
            stored = exp.Table(this=exp.to_identifier(name, quoted=True))
            return exp.alias_(stored, alias, table=True)

        return node.transform(replace, copy=False)

    def _check_access(self, name, location):
        project, dataset, table = name.split(".", 2)
        shown = f"{project}:{dataset}.{table}"
        if name in self.denied:
            raise JobError(
                "accessDenied",
                f"Access Denied: Table {shown}: User does not have permission to query table "
                f"{shown}, or perhaps it does not exist.",
            )
        location = location or "US"
        elsewhere = dataset.startswith("region-") and dataset != f"region-{location.lower()}"
        known = self._tables.keys() | self._views.keys()
        if elsewhere or name not in known:
            exists = any(other.startswith(f"{project}.{dataset}.") for other in known)
            what = f"Table {shown}" if exists else f"Dataset {project}:{dataset}"
            raise JobError("notFound", f"Not found: {what} was not found in location {location}")
        return name

    def _scans(self, query):
        query = query.copy()
        names = sorted({table.name for table in query.find_all(exp.Table)} & self._tables.keys())
        for table in query.find_all(exp.Table):
            if table.name in names:  # sqlglot would split a dotted name
                table.set("this", exp.to_identifier(f"t{names.index(table.name)}"))
        schema = {
            f"t{index}": dict.fromkeys(self._tables[name].schema.names, "unknown")
            for index, name in enumerate(names)
        }
        query = qualify(query, dialect="bigquery", schema=schema, validate_qualify_columns=False)
        for column in list(query.find_all(exp.Pseudocolumn)):
            owner = column.parent_select.args["from_"].this.alias
            column.replace(exp.column(column.name.lower(), column.table or owner))
        return [
            Scan(names[int(scan.table[1:])], scan.columns, scan.filters)
            for scan in scans(query)
            if scan.table in schema
        ]

    def _meter(self, job, found, estimate):
        """A column of a partition is paid for once, however often the statement reads it."""
        read = defaultdict(set)
        job.accuracy = "PRECISE"
        for scan in found:
            table = self._tables[scan.table]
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
            for column, size in self._tables[name].sizes[block].items()
            if column in columns or "*" in columns
        )

    def _blocks(self, scan, estimate):
        """Partitions are pruned before a query runs; clusters only while it does."""
        table = self._tables[scan.table]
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

    def _measure(self, name):
        table = self._tables[name]
        table.schema = self._fetch(f'from "{name}" limit 0').schema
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

    def _describe(self, query):
        return self._fetch(f"from ({query.sql('duckdb')}) limit 0")

    def _fetch(self, sql):
        return self._db.sql(sql).to_arrow_table()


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


def _wording(error):
    text = str(error).splitlines()[0]
    if "Could not find key" in text:
        return "Field name {} does not exist in STRUCT".format(text.split('"')[1])
    if "Referenced column" in text or "Referenced table" in text:
        return "Unrecognized name: " + text.split('"')[1]
    return f"Syntax error: {text}" if isinstance(error, sqlglot.errors.ParseError) else text
