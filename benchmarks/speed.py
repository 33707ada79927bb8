"""Every speed benchmark in turn.

python benchmarks/speed.py [--quick]
"""

import subprocess
import sys
from pathlib import Path

for name in ("interfaces", "check", "diff", "sensors", "insights", "ledger"):
    print(f"\n## {name}\n", flush=True)
    script = Path(__file__).with_name(f"{name}.py")
    subprocess.run([sys.executable, script, *sys.argv[1:]], check=True)
