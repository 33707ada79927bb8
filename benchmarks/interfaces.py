"""The same work through each interface, on the demo's synthetic company.

python benchmarks/interfaces.py
"""

import asyncio
import shutil
import sys
import tempfile
import time
from pathlib import Path

from mcp import Client, StdioServerParameters
from measure import COMMAND, fastest, timed


async def mcp_seconds(folder, calls):
    server = StdioServerParameters(command=str(COMMAND), args=["mcp"], cwd=folder)
    started = time.perf_counter()
    async with Client(server) as client:
        await client.list_tools()
        yield "start", time.perf_counter() - started
        for tool, arguments in calls.items():
            started = time.perf_counter()
            if (await client.call_tool(tool, arguments)).is_error:
                sys.exit(f"The MCP tool {tool} failed.")
            yield tool, time.perf_counter() - started


async def print_mcp(folder, base, head):
    calls = {
        "check": {"base": str(base), "head": str(head)},
        "column_impact": {"node": "stg_orders", "column": "coupon_code", "target": str(base)},
        "node_cost": {"node": "int_sessions"},
    }
    async for name, seconds in mcp_seconds(folder, calls):
        print(f"| MCP | `{name}` | {seconds:.2f} | |", flush=True)


def show(interface, work, run):
    print(f"| {interface} | {work} | {run.seconds:.2f} | {run.peak_mb:.0f} |", flush=True)


def main():
    print("| Interface | Work | Seconds | Peak MB |\n|---|---|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        show("Floor", "Python starting", fastest(3, sys.executable, "-c", "pass"))
        show("CLI", "`--help`", fastest(3, COMMAND, "--help"))
        show("Dagster", "`demo`", timed(COMMAND, "demo", cwd=scratch))
        folder = Path(scratch, ".cost-pipeline/demo")
        show("Dagster", "`run`, pulling the last days again", timed(COMMAND, "run", cwd=folder))
        for command in ("costs", "why", "savings", "report"):
            show("CLI", f"`{command}`", fastest(3, COMMAND, command, cwd=folder))
        base = shutil.copytree(folder / "shop/target", Path(scratch, "base"))
        head = shutil.copytree(base, Path(scratch, "head"))
        manifest = head / "manifest.json"
        manifest.write_text(manifest.read_text().replace("coupon_code,", "coupon_code as promo,"))
        check = (COMMAND, "check", "--base", base, "--head", head)
        show("CLI", "`check`", fastest(3, *check, cwd=scratch, exit_codes=(0, 1, 2)))
        asyncio.run(print_mcp(folder, base, head))


if __name__ == "__main__":
    main()
