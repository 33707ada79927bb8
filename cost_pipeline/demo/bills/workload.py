"""Who runs what and when, played out as statements."""

import gzip
import json
import random
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Any, Literal

import msgspec

from cost_pipeline.manifest.project import Relation

GIB = 2**30
HOUR = timedelta(hours=1)
_NOISE = 0.04

Client = Literal["dbt", "bi", "person"]


@dataclass(frozen=True)
class Task:
    """One statement of a run. With a `node`, dbt sends it."""

    gib: float
    seconds: float
    node: str | None = None
    action: Literal["select", "view", "table", "merge"] = "select"
    reads: tuple[Relation, ...] = ()
    writes: Relation | None = None


@dataclass(frozen=True)
class Routine:
    """Tasks that run in turn at the given UTC hours, from `since` until just before `until`."""

    name: str
    principal: str
    hours: Sequence[float]
    tasks: tuple[Task, ...]
    client: Client = "dbt"
    target: str = "prod"
    warehouse: str = "transform"
    chance: float = 1
    weekend_chance: float = 1
    since: date = date.min
    until: date = date.max


@dataclass(frozen=True)
class Statement:
    id: str
    invocation: str
    routine: Routine
    task: Task
    start: datetime
    end: datetime
    bytes: int

    def text(self, **comment: str) -> str:
        """The SQL as history keeps it, under dbt's comment when dbt sent it."""
        sql = f"select * from {', '.join(map(str, self.task.reads)) or 'nothing'}"
        if self.routine.client != "dbt":
            return sql
        stamp = {"app": "dbt", "dbt_version": "1.11.8", "profile_name": "shop"}
        stamp |= {"target_name": self.routine.target, **comment, "node_id": self.task.node or ""}
        return f"/* {json.dumps(stamp)} */\n{sql}"


def simulate(routines: Iterable[Routine], first: date, now: datetime, seed: int) -> list[Statement]:
    """Every statement that ends between the start of `first` and `now`, in order of start."""
    days = [first + timedelta(n) for n in range((now.date() - first).days + 1)]
    statements = (
        statement
        for routine in routines
        for day in days
        if routine.since <= day < routine.until
        for statement in _day_of(routine, day, random.Random(f"{seed} {routine.name} {day}"))
    )
    return sorted((s for s in statements if s.end <= now), key=lambda s: s.start)


def _day_of(routine: Routine, day: date, rng: random.Random) -> Iterator[Statement]:
    chance = routine.chance * (routine.weekend_chance if day.weekday() >= 5 else 1)
    for hour in routine.hours:
        if rng.random() >= chance:
            continue
        invocation = _random_id(rng)
        start = midnight(day) + HOUR * hour + timedelta(seconds=rng.randrange(10, 90))
        for task in routine.tasks:
            size = max(0.0, rng.gauss(1, _NOISE))
            end = start + timedelta(milliseconds=round(task.seconds * size * 1000))
            scanned = round(task.gib * size * GIB)
            yield Statement(_random_id(rng), invocation, routine, task, start, end, scanned)
            start = end + timedelta(milliseconds=200)


def _random_id(rng: random.Random) -> str:
    return str(uuid.UUID(int=rng.getrandbits(128), version=4))


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def hour_of(moment: datetime) -> datetime:
    return moment.replace(minute=0, second=0, microsecond=0)


def write_rows(file: Path, rows: Iterable[dict[str, Any]]) -> None:
    """Save rows as gzipped JSON Lines, as both consoles can export them."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(gzip.compress(msgspec.json.Encoder().encode_lines(rows), 1, mtime=0))
