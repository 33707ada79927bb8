"""Hands dbt the settings that say whose spend is whose, and which targets are production's."""

import glob
import hashlib
import re
from collections.abc import Iterator
from typing import Any

from cost_pipeline.settings import Settings
from cost_pipeline.settings.stages import WORDS
from cost_pipeline.store.database import Connection

_PATTERN = "pattern varchar, regex varchar"
_COLUMNS = {
    "team_rules": f"priority integer, team varchar, field varchar, {_PATTERN}, "
    "first_day date, last_day date",
    "spread_rules": "priority integer, source varchar, team varchar, share decimal(24, 10)",
    "stage_rules": f"priority integer, meaning varchar, is_setting boolean, {_PATTERN}",
}
_GLOB_PARTS = re.compile(r"\[!?\]?[^\]]*\]|.", re.DOTALL)

Row = tuple[Any, ...]


def fingerprint(settings: Settings) -> str:
    return hashlib.sha256(repr(_rows(settings)).encode()).hexdigest()


def write(connection: Connection, settings: Settings) -> None:
    for table, rows in _rows(settings).items():
        connection.execute(f"create or replace table raw.{table} ({_COLUMNS[table]})")
        if rows:
            places = ", ".join("?" * len(rows[0]))
            connection.executemany(f"insert into raw.{table} values ({places})", rows)


def _rows(settings: Settings) -> dict[str, list[Row]]:
    return {
        "team_rules": list(_team_rules(settings)),
        "spread_rules": list(_spread_rules(settings)),
        "stage_rules": [(place, *rule) for place, rule in enumerate(_stage_rules(settings))],
    }


def _team_rules(settings: Settings) -> Iterator[Row]:
    for place, rule in enumerate(settings.report.teams, 1):
        patterns = rule.patterns()
        patterns["paths"] += tuple(f"{path.rstrip('/')}/*" for path in rule.paths)
        for field, globs in patterns.items():
            for each in globs:
                yield place, rule.name.lower(), field, *_pattern(each), rule.since, rule.until
    for place, key in enumerate(("team", *settings.report.team_labels)):
        yield place, None, "team_labels", *_pattern(key), None, None


def _spread_rules(settings: Settings) -> Iterator[Row]:
    for place, rule in enumerate(settings.report.spread):
        shares: list[Row] = [(team.lower(), str(share)) for team, share in rule.shares.items()]
        for team_and_share in shares or [(None, None)]:
            yield place, rule.cost.lower(), *team_and_share


def _stage_rules(settings: Settings) -> Iterator[Row]:
    listed = settings.check.cost.production_targets
    for target in listed:
        yield "production", True, *_pattern(glob.escape(target))
    for others in ("*",) if listed else settings.report.non_production_targets:
        yield "excluded", True, *_pattern(others)
    for meaning, words in WORDS.items():
        yield meaning, False, "%", f"(^|[^a-z])({'|'.join(words)})([^a-z]|$)"


def _pattern(wanted: str) -> tuple[str, str | None]:
    """A glob for `like ... escape '!'`, and a regex too if it has a class such as `[0-9]`."""
    parts = _GLOB_PARTS.findall(wanted.lower())
    likes = {"*": "%", "?": "_", "%": "!%", "_": "!_", "!": "!!"}
    like = "".join("_" if len(part) > 1 else likes.get(part, part) for part in parts)
    return like, f"^{''.join(map(_regex, parts))}$" if "[" in wanted else None


def _regex(part: str) -> str:
    if len(part) == 1:
        return {"*": ".*", "?": "."}.get(part, re.escape(part))
    members = re.sub(r"[\\\[\]^&]", r"\\\g<0>", part[1:-1].removeprefix("!"))
    return f"[{'^' if part[1] == '!' else ''}{members}]"
