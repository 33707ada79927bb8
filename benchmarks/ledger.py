"""Times the ledger against DuckDB's bare load of the same synthetic files.

python benchmarks/ledger.py [--quick] [--rows N] [--only databricks-csv ...] [--inputs FOLDER]
"""

import argparse
import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from ledger_history import History, manifest
from measure import COMMAND, Run, timed

CASES = ("databricks-csv", "bigquery-jsonl", "databricks-parquet")
DAYS = 365
BARE_LOAD = """
import sys, duckdb
connection = duckdb.connect(sys.argv[1])
connection.execute("set enable_progress_bar = false")
for number, file in enumerate(sys.argv[2:]):
    connection.execute(f"create table t{number} as from '{file}'")
connection.close()
"""


def write(history: History, inputs: Path, first: int, end: int) -> list[Path]:
    """Write these days' files, unless an earlier run left them."""
    folder = inputs / f"{history.platform}-{history.format}-{history.rows_per_day}-{first}-{end}"
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        # In another process, because a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(history.write, draft, first, end).result()
        draft.rename(folder)
    return sorted(folder.iterdir())


def write_case(case: str, rows: int, inputs: Path) -> tuple[list[Path], list[Path], list[Path]]:
    """A year with a tenth of the rows, the whole year, and the day after it."""
    history = History(*case.split("-"), rows // DAYS)
    tenth = replace(history, rows_per_day=history.rows_per_day // 10)
    return (
        write(tenth, inputs, 0, DAYS),
        write(history, inputs, 0, DAYS),
        write(history, inputs, DAYS, DAYS + 1),
    )


def show(case: str, what: str, ours: Run, against: str = "", floor: Run | None = None) -> None:
    ratios = "| |"
    if floor:
        ratios = (
            f"{against}, {floor.seconds:.1f} s | {ours.seconds / floor.seconds:.2f} | "
            f"{ours.cpu_seconds / floor.cpu_seconds:.2f}"
        )
    print(f"| {case} | {what} | {ours.seconds:.2f} | {ours.peak_mb:,.0f} | {ratios} |", flush=True)


def measure(case: str, rows: int, inputs: Path, folder: Path) -> None:
    tenth, year, day = write_case(case, rows, inputs)
    nodes, home = folder / "manifest.json", folder / "home"
    nodes.write_text(json.dumps(manifest(case.split("-")[0])))

    def to_report(files: list[Path], home: Path) -> Run:
        imported = timed(COMMAND, "import", *files, nodes, home=home)
        return imported + timed(COMMAND, "report", home=home)

    bare = timed(sys.executable, "-c", BARE_LOAD, folder / "bare.duckdb", *year, home=home)
    (folder / "bare.duckdb").unlink()
    whole = to_report(year, home)
    disk_gb = sum(file.stat().st_size for file in home.rglob("*") if file.is_file()) / 1e9
    work = f"{rows:,} rows to ledger and report ({disk_gb:.1f} GB on disk)"
    show(case, work, whole, "DuckDB's load", bare)
    show(case, "the same", whole, "a tenth of the rows", to_report(tenth, folder / "small"))

    alone = timed(COMMAND, "import", *day, nodes, home=folder / "empty")
    added = timed(COMMAND, "import", *day, nodes, home=home)
    show(case, "one more day", added, "an empty store", alone)
    for command in (("costs", "--by", "node"), ("why",)):
        show(case, f"`{' '.join(command)}`", timed(COMMAND, *command, home=home))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="200,000 rows of CSV")
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--only", nargs="+", default=CASES, metavar="PLATFORM-FORMAT")
    parser.add_argument("--inputs", type=Path, help="keep the generated files here, and reuse them")
    options = parser.parse_args()
    rows = 200_000 if options.quick else options.rows
    print("| Files | Work | Seconds | Peak MB | Against | Ratio | CPU ratio |")
    print("|---|---|---|---|---|---|---|")
    for case in CASES[:1] if options.quick else options.only:
        with tempfile.TemporaryDirectory() as folder:
            measure(case, rows, options.inputs or Path(folder), Path(folder))


if __name__ == "__main__":
    main()
