"""Times the ledger against DuckDB's bare load of the same synthetic files.

python benchmarks/ledger.py [--quick] [--rows N] [--only databricks-csv ...]
"""

import argparse
import json
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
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


def write(history: History, folder: Path, first: int, end: int) -> list[Path]:
    """In another process, because a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(history.write, folder, first, end).result()


def show(case: str, what: str, ours: Run, against: str = "", floor: Run | None = None) -> None:
    ratios = "| |"
    if floor:
        ratios = (
            f"{against}, {floor.seconds:.1f} s | {ours.seconds / floor.seconds:.2f} | "
            f"{ours.cpu_seconds / floor.cpu_seconds:.2f}"
        )
    print(f"| {case} | {what} | {ours.seconds:.2f} | {ours.peak_mb:,.0f} | {ratios} |", flush=True)


def measure(case: str, rows: int, folder: Path) -> None:
    platform, file_format = case.split("-")
    nodes = folder / "manifest.json"
    nodes.write_text(json.dumps(manifest(platform)))

    def to_report(files: list[Path], home: Path) -> Run:
        imported = timed(COMMAND, "import", *files, nodes, home=home)
        return imported + timed(COMMAND, "report", home=home)

    history, home = History(platform, file_format, rows // DAYS), folder / "home"
    year = write(history, folder / "year", 0, DAYS)
    bare = timed(sys.executable, "-c", BARE_LOAD, folder / "bare.duckdb", *year, home=home)
    (folder / "bare.duckdb").unlink()
    whole = to_report(year, home)
    disk_gb = sum(file.stat().st_size for file in home.rglob("*") if file.is_file()) / 1e9
    work = f"{rows:,} rows to ledger and report ({disk_gb:.1f} GB on disk)"
    show(case, work, whole, "DuckDB's load", bare)
    shutil.rmtree(folder / "year")

    tenth = write(History(platform, file_format, rows // DAYS // 10), folder / "tenth", 0, DAYS)
    show(case, "the same", whole, "a tenth of the rows", to_report(tenth, folder / "small"))

    day = write(history, folder / "day", DAYS, DAYS + 1)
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
    options = parser.parse_args()
    print("| Files | Work | Seconds | Peak MB | Against | Ratio | CPU ratio |")
    print("|---|---|---|---|---|---|---|")
    for case in CASES[:1] if options.quick else options.only:
        with tempfile.TemporaryDirectory() as folder:
            measure(case, 200_000 if options.quick else options.rows, Path(folder))


if __name__ == "__main__":
    main()
