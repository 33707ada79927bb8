"""The state file: baselines, merges, checks, open items and alerts sent.

Every call is one short connection under the file's lock, so nobody waits long for another.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from cost_pipeline.check.report import Report
from cost_pipeline.manifest.project import Project
from cost_pipeline.store.database import Connection, Database, sql_string, transaction
from cost_pipeline.store.state import baseline_rows
from cost_pipeline.store.state.baseline_files import decode_project, encode_project
from cost_pipeline.store.state.migrations import MIGRATIONS
from cost_pipeline.store.state.records import CheckRecord, Merge, OpenItem, PendingMerge, Place

T = TypeVar("T")

_OLDEST_FIRST = "order by merged_at, rowid"
_NEWEST = """
    select project, baseline from merges where is_production
    qualify row_number() over (partition by project order by merged_at desc, rowid desc) = 1
"""


def state_database(home: Path) -> Database:
    return Database(home / "state.duckdb", MIGRATIONS)


@dataclass(frozen=True)
class State:
    home: Path

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with state_database(self.home).connect() as connection, transaction(connection):
            yield connection

    @contextmanager
    def reading(self) -> Iterator[Connection | None]:
        """A connection, or None when nothing has been stored yet."""
        database = state_database(self.home)
        if not database.path.exists():
            yield None
            return
        with database.read() as connection:
            yield connection

    def merges(
        self,
        since: datetime | None = None,
        project: str | None = None,
        *,
        every_branch: bool = False,
    ) -> list[Merge]:
        """Oldest first."""
        where = _where(project=project, is_production=None if every_branch else True)
        where += f" and merged_at >= {_literal(since)}" if since else ""
        return self._records(Merge, f"select record from merges {where} {_OLDEST_FIRST}")

    def newest_merge(self, place: Place) -> Merge | None:
        return next((merge for merge in reversed(self.merges()) if merge.place == place), None)

    def baseline(self, project: str, commit: str) -> Project | None:
        where = _where(project=project, commit=commit)
        return self._projects(f"select project, baseline from merges {where}").get(project)

    def latest_baselines(self, *, but: str | None = None) -> dict[str, Project]:
        """Production's newest baseline of each project."""
        return self._projects(f"from ({_NEWEST}) where project != {_literal(but or '')}")

    def save_merge(self, merge: Merge, project: Project, items: Iterable[OpenItem] = ()) -> None:
        """Store a baseline and the items that it opened or closed, all or nothing."""
        key = {"project": merge.project, "commit": merge.commit}
        content = encode_project(project)
        with self.writing() as connection:
            row = baseline_rows.write(connection, merge.project, content)
            _put(connection, "merges", key, merge.merged_at, merge.is_production, row, merge)
            _put_items(connection, items)

    def follow(self, place: Place, branch: str, tip: str, owed: Iterable[PendingMerge]) -> None:
        """Move past some commits and note the baselines that they are owed, all or nothing."""
        with self.writing() as connection:
            _put(connection, "branches", {"place": place, "branch": branch}, tip)
            for each in owed:
                _put(connection, "pending_merges", {"place": place, "commit": each.commit}, each)

    def owe(self, place: Place, merge: PendingMerge) -> None:
        with self.writing() as connection:
            _put(connection, "pending_merges", {"place": place, "commit": merge.commit}, merge)

    def tips(self, place: Place) -> dict[str, str]:
        return dict(self._rows(f"select branch, tip from branches {_where(place=place)}"))

    def pending_merges(self, place: Place) -> list[PendingMerge]:
        query = f"select record from pending_merges {_where(place=place)} order by rowid"
        return self._records(PendingMerge, query)

    def settle_merge(self, place: Place, commit: str) -> None:
        with self.writing() as connection:
            connection.execute(f"delete from pending_merges {_where(place=place, commit=commit)}")

    def checks(self, place: Place | None = None, number: int | None = None) -> list[CheckRecord]:
        """The latest result of each open pull request."""
        where = _where(place=place, number=number, is_open=True)
        return self._records(CheckRecord, f"select record from checks {where} order by number")

    def report(self, record: CheckRecord) -> Report | None:
        return self.report_for(Place(record.repository, record.folder), record.head)

    def report_for(self, place: Place, head: str) -> Report | None:
        where = f"{_where(place=place, head=head)} and report is not null"
        reports = self._records(Report, f"select report from checks {where} order by checked_at")
        return reports[-1] if reports else None

    def save_check(self, record: CheckRecord, report: Report | None) -> None:
        """Keep a result, unless a check that began later has already ended."""
        key = {"place": Place(record.repository, record.folder), "number": record.number}
        with self.writing() as connection:
            newer = f"from checks {_where(**key)} and checked_at > {_literal(record.checked_at)}"
            if not connection.execute(f"select 1 {newer}").fetchall():
                _put(
                    connection, "checks", key, record.head, record.checked_at, True, record, report
                )

    def close_checks(self, place: Place, numbers: Iterable[int]) -> None:
        """The results stay, as the predictions of the pull requests that were merged."""
        with self.writing() as connection:
            for number in numbers:
                where = _where(place=place, number=number)
                connection.execute(f"update checks set is_open = false {where}")

    def items(self, project: str | None = None) -> list[OpenItem]:
        """Open and closed, widest reach first."""
        items = self._records(OpenItem, f"select record from items {_where(project=project)}")
        return sorted(items, key=lambda item: (-item.reach, item.opened_at, item.node))

    def open_items(self) -> list[OpenItem]:
        return [item for item in self.items() if item.closed_at is None]

    def save_items(self, items: Iterable[OpenItem]) -> None:
        with self.writing() as connection:
            _put_items(connection, items)

    def _rows(self, query: str) -> list[Any]:
        with self.reading() as connection:
            return connection.execute(query).fetchall() if connection else []

    def _records(self, kind: type[T], query: str) -> list[T]:
        decoder = msgspec.json.Decoder(kind)
        return [decoder.decode(record) for (record,) in self._rows(query)]

    def _projects(self, query: str) -> dict[str, Project]:
        with self.reading() as connection:
            if connection is None:
                return {}
            rows = connection.execute(query).fetchall()
            contents = {name: baseline_rows.read(connection, row) for name, row in rows}
        return {name: decode_project(content) for name, content in contents.items()}


def prune(home: Path, before: date) -> None:
    """Forget older merges and closed pull requests. Each project's newest baseline stays."""
    if not state_database(home).path.exists():
        return
    limit = _literal(datetime(before.year, before.month, before.day, tzinfo=UTC))
    with State(home).writing() as connection:
        connection.execute(
            f"delete from merges where merged_at < {limit} "
            f"and baseline not in (select baseline from ({_NEWEST}));"
            f"delete from checks where checked_at < {limit} and not is_open"
        )
        baseline_rows.delete_unused(connection)


def _put_items(connection: Connection, items: Iterable[OpenItem]) -> None:
    for item in items:
        _put(connection, "items", {"id": item.id}, item.project, item)


def _put(connection: Connection, table: str, key: dict[str, Any], *rest: object) -> None:
    """Replace the row with this key. A table's key columns come first."""
    values = ", ".join(map(_literal, (*key.values(), *rest)))
    connection.execute(
        f"delete from {table} {_where(**key)}; insert into {table} values ({values})"
    )


def _where(**equal: object) -> str:
    """A None matches every row."""
    tests = (f"{name} = {_literal(value)}" for name, value in equal.items() if value is not None)
    return " and ".join(("where true", *tests))


def _literal(value: object) -> str:
    if value is None:
        return "null"
    if isinstance(value, msgspec.Struct):
        return sql_string(msgspec.json.encode(value).decode())
    return sql_string(value)
