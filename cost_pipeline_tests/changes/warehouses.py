"""The databases on which dbt judges a change. Each copy of the project has one of its own."""

import shutil
from contextlib import closing, contextmanager

import duckdb

from cost_pipeline_tests.stand_ins.postgres import postgres_server


@contextmanager
def warehouse_for(engine):
    if engine == "duckdb":
        yield DuckDb()
        return
    with postgres_server("dbt") as port:
        yield Postgres(port)


class DuckDb:
    engine, _FILE = "duckdb", "warehouse.duckdb"

    def output(self):
        return {"type": "duckdb", "path": self._FILE, "threads": 1, "settings": {"threads": 1}}

    def use(self, project):
        """dbt finds the file in the project's folder."""

    def connect(self, project):
        return duckdb.connect(project / self._FILE)

    def copy(self, project, other):
        for file in project.glob(f"{self._FILE}*"):
            shutil.copy(file, other)

    def stored_names(self, db):
        return {name for (name,) in db.execute("select table_name from duckdb_tables").fetchall()}


class Postgres:
    """The database's name is in every compiled statement, so the one in use is renamed to it."""

    engine = "postgres"

    def __init__(self, port):
        self._port, self._names, self._current = port, {}, None

    def output(self):
        place = {"host": "127.0.0.1", "port": self._port, "dbname": "warehouse"}
        return {"type": "postgres", "user": "dbt", "password": "", "threads": 1} | place

    def use(self, project):
        if project != self._current:
            self._put_aside()
            if project in self._names:
                self._run(f"alter database {self._names[project]} rename to warehouse")
            else:
                self._run("create database warehouse")
            self._current = project

    def connect(self, project):
        self.use(project)
        return closing(_Session(self._port, "warehouse"))

    def copy(self, project, other):
        self._put_aside()
        self._run(f"create database {self._name(other)} template {self._names[project]}")

    def stored_names(self, db):
        names = db.execute("select relname from pg_class where relkind in ('r', 'm')")
        return {name for (name,) in names.fetchall()}

    def _name(self, project):
        return self._names.setdefault(project, f"copy_{len(self._names)}")

    def _put_aside(self):
        if self._current:
            self._run(f"alter database warehouse rename to {self._name(self._current)}")
        self._current = None

    def _run(self, sql):
        with closing(_Session(self._port, "postgres")) as session:
            session.execute(sql)


class _Session:
    """As much of DuckDB's connection as the judge uses."""

    def __init__(self, port, database):
        import psycopg2

        self._connection = psycopg2.connect(
            host="127.0.0.1", port=port, user="dbt", dbname=database
        )
        self._connection.autocommit = True
        self.close = self._connection.close

    def execute(self, sql):
        cursor = self._connection.cursor()
        cursor.execute(sql)
        return cursor
