"""Parse each distinct statement once. sqlglot is loaded only when there is one to parse."""

from collections.abc import Container, Iterable

import msgspec

from cost_pipeline.processes import forked, usable_cores
from cost_pipeline.sql import tree
from cost_pipeline.sql.scope import DATE_PARTS, PSEUDO_COLUMNS

Parsed = tree.Select | tree.SetOperation | str
"""A query, or the reason why it cannot be analysed."""

# A process that gets less SQL than this costs more to start than it saves.
_CHARACTERS_PER_PROCESS = 100_000
_decode = msgspec.msgpack.Decoder(Parsed).decode


class Queries:
    def __init__(self, dialect: str) -> None:
        self._dialect = dialect
        self._parsed: dict[str, Parsed] = {}

    def get(self, sql: str) -> Parsed:
        if sql not in self._parsed:
            self._parsed[sql] = _parse(sql, self._dialect)
        return self._parsed[sql]

    def names_in(self, expression: str, known: Container[str]) -> tuple[str, ...]:
        """The columns, in lower case, that a snippet from a config or a YAML file names.

        `known` columns tell `table.column` from `column.field`, and a unit from a column `day`.
        """
        if expression.isidentifier():
            return () if expression.lower().startswith("_partition") else (expression.lower(),)
        query = self.get(f"select {expression}")
        items = query.items if isinstance(query, tree.Select) else ()
        paths = (r.path for i in items if isinstance(i, tree.Item) for r in tree.refs_in(i.value))
        names = (next((part for part in path if part in known), path[-1]) for path in paths)
        words = DATE_PARTS | PSEUDO_COLUMNS
        return tuple(name for name in dict.fromkeys(names) if name in known or name not in words)

    def prefetch(self, statements: Iterable[str | None]) -> None:
        """Parse these on every core, if there are enough of them."""
        new = (sql for sql in set(statements) if sql and sql not in self._parsed)
        waiting = sorted(new, key=len)
        processes = min(usable_cores(), sum(map(len, waiting)) // _CHARACTERS_PER_PROCESS)
        if processes < 2:
            return
        self.get(waiting.pop(0))  # Loads the dialect, so that the children inherit it.
        ours, *shares = (waiting[start::processes] for start in range(processes))
        with forked(len(shares)) as pool:
            replies = [pool.submit(_parse_all, share, self._dialect) for share in shares]
            for sql in ours:
                self.get(sql)
            for share, reply in zip(shares, replies, strict=True):
                self._parsed.update(zip(share, map(_decode, reply.result()), strict=True))


def _parse(sql: str, dialect: str) -> Parsed:
    from cost_pipeline.sql.convert_queries import read_query
    from cost_pipeline.sql.parse import SqlError

    try:
        return read_query(sql, dialect)
    except SqlError as error:
        return str(error)


def _parse_all(statements: list[str], dialect: str) -> list[bytes]:
    return [msgspec.msgpack.encode(_parse(sql, dialect)) for sql in statements]
