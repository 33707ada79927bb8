"""Where one file stops fitting: ever busier synthetic Databricks days, built, saved and restored.

python benchmarks/ledger_size.py [STATEMENTS...]
"""

import json
import sys
import tempfile
from pathlib import Path

from ledger import write
from ledger_history import History, manifest
from measure import COMMAND, timed

SIZES = (500_000, 2_000_000, 6_000_000)


def measure(statements: int, folder: Path) -> str:
    files = write(History("databricks", "parquet", statements), folder, 0, 1)
    (nodes := folder / "manifest.json").write_text(json.dumps(manifest("databricks")))
    home, archive = folder / "home", folder / "store.tar.gz"
    built = timed(COMMAND, "import", *files, nodes, home=home)
    disk = sum(file.stat().st_size for file in home.rglob("*") if file.is_file())
    moved = timed(COMMAND, "backup", archive, home=home)
    moved += timed(COMMAND, "restore", archive, home=folder / "restored")
    return (
        f"| {statements:,} | {built.cpu_seconds:.0f} | {built.peak_mb / 1000:.1f} "
        f"| {disk / 1e9:.2f} | {archive.stat().st_size / 1e9:.2f} | {moved.cpu_seconds:.0f} |"
    )


def main() -> None:
    print("| Statements in the day | Import, CPU s | Peak GB | Store, GB | Backup, GB ", end="")
    print("| Backup and restore, CPU s |\n|--:|--:|--:|--:|--:|--:|")
    for statements in map(int, sys.argv[1:] or SIZES):
        with tempfile.TemporaryDirectory() as folder:
            print(measure(statements, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
