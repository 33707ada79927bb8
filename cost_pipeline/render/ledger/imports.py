"""What an import did, for the terminal."""

from collections.abc import Mapping, Sequence

from cost_pipeline.render.formats.terminal import printable, text_table
from cost_pipeline.render.ledger.costs import notice_lines
from cost_pipeline.store.ingest.loading import LoadResult
from cost_pipeline.store.queries.notices import Notice


def import_text(
    tables: Sequence[LoadResult],
    projects: Mapping[str, int],
    rebuilt: bool,
    passed_over: Sequence[str],
    notices: Sequence[Notice],
) -> str:
    rows = [("Table", "Rows", "New", "UTC days")]
    for load in tables:
        days = f"{load.first_day} to {load.last_day}" if load.first_day else ""
        rows.append((load.table, f"{load.rows_read:,}", f"{load.rows_changed:,}", days))
    lines = [text_table(rows, numbers=(1, 2))] if tables else []
    lines += [f"Manifest of {printable(name)}: {count:,} nodes" for name, count in projects.items()]
    lines += [
        f"Passed over {printable(file)}: it is not a table that the ledger reads."
        for file in passed_over
    ]
    outcome = "The ledger is updated." if rebuilt else "Nothing changed."
    next_step = "See it with `cost-pipeline report`, or ask `costs`, `why` or `savings`."
    return "\n".join([*lines, "", *notice_lines(notices), f"{outcome} {next_step}"])
