"""Runs GoogleSQL on DuckDB, and bills it by BigQuery's published on-demand rules.

A simulation, written from the service's documentation. It shares no code with the product.
"""

import threading
from dataclasses import dataclass, field
from datetime import date

import duckdb
import pyarrow as pa
import sqlglot
from sqlglot import exp
from sqlglot.optimizer.qualify import qualify

from cost_pipeline_tests.stand_ins.bigquery_meter import Scan, conjuncts, filters_on, scans
from cost_pipeline_tests.stand_ins.bigquery_storage import Storage, Table
from cost_pipeline_tests.stand_ins.tables import open_database, store

MIB = 2**20


class JobError(Exception):
    def __init__(self, reason, message):
        super().__init__(message)
        self.reason = reason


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
        self._views = {}
        self._lock = threading.RLock()
        self._db = open_database()
        self._storage = Storage(self._db)

    def add_table(self, name, rows, *, scale=None, **options):
        """Store an Arrow table or the result of DuckDB SQL. One row counts as `scale` rows."""
        with self._lock:
            store(self._db, name, rows)
            self._views.pop(name, None)
            self._storage.tables[name] = Table(scale or self.scale, **options)
            self._storage.measure(name)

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
            self._storage.meter(job, self._scans(query), estimate)
            job.result = self._describe(query)
            return lambda: setattr(job, "result", self._fetch(query.sql("duckdb")))
        if isinstance(statement, exp.Create) and statement.expression:
            return self._plan_create(statement, job, location, estimate)
        if isinstance(statement, exp.Drop):
            name = self._name(statement.find(exp.Table))
            job.statement_type = f"DROP_{statement.kind}"
            return lambda: (self._storage.tables.pop(name, None), self._views.pop(name, None))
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
                self._storage.tables.pop(name, None),
                self._views.update({name: statement.expression}),
            )
        job.statement_type = "CREATE_TABLE_AS_SELECT"
        self._storage.meter(job, self._scans(query), estimate)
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
            self._storage.meter(job, self._scans(change.expression), estimate)
        else:
            found, touched = self._change_scans(change, target)
            self._storage.meter(job, found, estimate)
            if touched:
                self._storage.meter_rewrite(job, target, found, None if dry_run else touched)
        text = change.sql("duckdb")
        self._db.execute(f"explain {text}")
        return lambda: (self._db.execute(text), self._storage.measure(target.name))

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
        known = self._storage.tables.keys() | self._views.keys()
        if elsewhere or name not in known:
            exists = any(other.startswith(f"{project}.{dataset}.") for other in known)
            what = f"Table {shown}" if exists else f"Dataset {project}:{dataset}"
            raise JobError("notFound", f"Not found: {what} was not found in location {location}")
        return name

    def _scans(self, query):
        query = query.copy()
        names = sorted(
            {table.name for table in query.find_all(exp.Table)} & self._storage.tables.keys()
        )
        for table in query.find_all(exp.Table):
            if table.name in names:  # sqlglot would split a dotted name
                table.set("this", exp.to_identifier(f"t{names.index(table.name)}"))
        schema = {
            f"t{index}": dict.fromkeys(self._storage.tables[name].schema.names, "unknown")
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

    def _describe(self, query):
        return self._fetch(f"from ({query.sql('duckdb')}) limit 0")

    def _fetch(self, sql):
        return self._db.sql(sql).to_arrow_table()


def _wording(error):
    text = str(error).splitlines()[0]
    if "Could not find key" in text:
        return "Field name {} does not exist in STRUCT".format(text.split('"')[1])
    if "Referenced column" in text or "Referenced table" in text:
        return "Unrecognized name: " + text.split('"')[1]
    return f"Syntax error: {text}" if isinstance(error, sqlglot.errors.ParseError) else text
