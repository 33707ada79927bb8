"""Times the ledger against DuckDB's bare load of the same synthetic files.

python benchmarks/ledger.py [--quick] [--rows N] [--only databricks-csv ...]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from ledger_history import History, manifest

COMMAND = Path(sys.executable).with_name("cost-pipeline")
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


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_gb: float

    def __add__(self, other: "Run") -> "Run":
        return Run(
            self.seconds + other.seconds,
            self.cpu_seconds + other.cpu_seconds,
            max(self.peak_gb, other.peak_gb),
        )


def timed(*command: object, home: Path) -> Run:
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        environment = os.environ | {"COST_PIPELINE_HOME": str(home)}
        process = subprocess.Popen(list(map(str, command)), env=environment, stdout=log, stderr=log)
        peak = 0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, _resident_bytes(process.pid))
            time.sleep(0.02)
        _, status, usage = ended
        if status:
            log.seek(0)
            sys.exit(log.read())
    seconds = time.perf_counter() - started
    return Run(seconds, usage.ru_utime + usage.ru_stime, peak / 1e9)


def _resident_bytes(pid: int) -> int:
    """Of a process and its children together, on Linux: dbt runs beside the command."""
    try:
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE") + sum(_resident_bytes(int(c)) for c in children)


def show(case: str, what: str, ours: Run, against: str = "", floor: Run | None = None) -> None:
    ratios = "| |"
    if floor:
        ratios = (
            f"{against}, {floor.seconds:.1f} s | {ours.seconds / floor.seconds:.2f} | "
            f"{ours.cpu_seconds / floor.cpu_seconds:.2f}"
        )
    print(f"| {case} | {what} | {ours.seconds:.2f} | {ours.peak_gb:.2f} | {ratios} |", flush=True)


def measure(case: str, rows: int, folder: Path) -> None:
    platform, file_format = case.split("-")
    nodes = folder / "manifest.json"
    nodes.write_text(json.dumps(manifest(platform)))

    def to_report(files: list[Path], home: Path) -> Run:
        imported = timed(COMMAND, "import", *files, nodes, home=home)
        return imported + timed(COMMAND, "report", home=home)

    history, home = History(platform, file_format, rows // DAYS), folder / "home"
    year = history.write(folder / "year", 0, DAYS)
    bare = timed(sys.executable, "-c", BARE_LOAD, folder / "bare.duckdb", *year, home=home)
    (folder / "bare.duckdb").unlink()
    whole = to_report(year, home)
    show(case, f"{rows:,} rows to ledger and report", whole, "DuckDB's load", bare)
    shutil.rmtree(folder / "year")

    tenth = History(platform, file_format, rows // DAYS // 10).write(folder / "tenth", 0, DAYS)
    show(case, "the same", whole, "a tenth of the rows", to_report(tenth, folder / "small"))

    day = history.write(folder / "day", DAYS, DAYS + 1)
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
    print("| Files | Work | Seconds | Peak GB | Against | Ratio | CPU ratio |")
    print("|---|---|---|---|---|---|---|")
    for case in CASES[:1] if options.quick else options.only:
        with tempfile.TemporaryDirectory() as folder:
            measure(case, 200_000 if options.quick else options.rows, Path(folder))


if __name__ == "__main__":
    main()
