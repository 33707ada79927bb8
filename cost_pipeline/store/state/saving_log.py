"""The savings that have been offered, and what has become of each."""

from collections.abc import Mapping

import msgspec

from cost_pipeline.insights.savings.offer import Offered
from cost_pipeline.store.state.state_file import State


def load(state: State) -> dict[str, Offered]:
    with state.reading() as connection:
        rows = connection.execute("from savings").fetchall() if connection else []
    return {key: msgspec.json.decode(record, type=Offered) for key, record in rows}


def save(state: State, loaded: Mapping[str, Offered], records: Mapping[str, Offered]) -> None:
    """Write only what differs from `loaded`, so as not to undo what others have written since."""
    changed = {key: record for key, record in records.items() if loaded.get(key) != record}
    gone = loaded.keys() - records.keys()
    if not (changed or gone):
        return
    encoded = [msgspec.json.encode(record).decode() for record in changed.values()]
    with state.writing() as connection:
        connection.execute(
            "delete from savings where id in (select unnest(?))", [[*gone, *changed]]
        )
        connection.execute(
            "insert into savings select unnest(?::varchar[]), unnest(?::varchar[])",
            [list(changed), encoded],
        )
