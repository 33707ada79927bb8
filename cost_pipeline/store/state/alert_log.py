"""Which alerts have been sent, and which are snoozed."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime

from cost_pipeline.store.state.state_file import State


def sent_keys(state: State) -> dict[str, set[str]]:
    """By destination."""
    sent = defaultdict(set)
    with state.reading() as connection:
        if connection:
            for key, to in connection.execute(
                "select key, destination from alerts_sent"
            ).fetchall():
                sent[to].add(key)
    return sent


def record_sent(state: State, keys: Iterable[str], destination: str, now: datetime) -> None:
    with state.writing() as connection:
        connection.executemany(
            "insert or ignore into alerts_sent values (?, ?, ?)",
            [(key, destination, now.replace(tzinfo=None)) for key in keys],
        )


def snoozes(state: State, today: date) -> dict[str, date]:
    """The subjects still snoozed, and each one's last silent day."""
    with state.reading() as connection:
        rows = (
            connection.execute("from alert_snoozes order by all").fetchall() if connection else []
        )
    return {subject: until for subject, until in rows if until >= today}


def snooze(state: State, subject: str, until: date) -> None:
    with state.writing() as connection:
        connection.execute("insert or replace into alert_snoozes values (?, ?)", (subject, until))
