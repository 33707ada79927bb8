"""Installs the product as users do, outside the checkout, and runs the demo and the Dagster UI.

    python benchmarks/installs.py [--quick]

It needs `uv` and both Pythons on PATH, and installs the last commit. The package is made read-only,
root gives up its right to write there anyway, and the script fails if any of its files changes.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
from measure import timed

CHECKOUT = Path(__file__).resolve().parents[1]
CASES = [("wheel", "3.11"), ("git URL", "3.13"), ("wheel", "3.13"), ("git URL", "3.11")]
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
ENVIRONMENT = {k: v for k, v in os.environ.items() if k not in ("VIRTUAL_ENV", "PYTHONPATH")}


def run(*command, cwd, check=True):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True
    )
    if check and done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return done


def install(source, python, folder):
    requirement = f"cost-pipeline @ git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        run("git", "clone", "--quiet", CHECKOUT, "clone", cwd=folder)
        run("uv", "build", "--wheel", "--out-dir", folder / "dist", "clone", cwd=folder)
        [requirement] = folder.glob("dist/*.whl")
    run("uv", "venv", "--no-python-downloads", "--python", python, "venv", cwd=folder)
    options = ("--python", "venv", "--compile-bytecode", "--link-mode", "copy")
    run("uv", "pip", "install", *options, requirement, cwd=folder)
    [package] = folder.glob("venv/lib/*/site-packages/cost_pipeline")
    run("chmod", "-R", "a-w", package, cwd=folder)
    return package


def fingerprint(package):
    return {path: path.stat().st_mtime_ns for path in (package, *package.rglob("*"))}


def assets_in_the_ui(command, work):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = [*UNPRIVILEGED, command, "demo", "--serve", "--port", str(port)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(arguments, cwd=work, env=ENVIRONMENT, **quiet) as server:
        try:
            for _ in range(180):
                time.sleep(1)
                try:
                    reply = httpx.post(
                        f"http://127.0.0.1:{port}/graphql", json={"query": "{assetNodes{id}}"}
                    )
                except httpx.TransportError:
                    continue
                if assets := reply.json()["data"]["assetNodes"]:
                    return len(assets)
            sys.exit("The Dagster UI showed no assets.")
        finally:
            server.send_signal(signal.SIGINT)


def main():
    # A shell's background job ignores SIGINT, and so would the UI that it has to stop.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    print("| Install | Python | Demo, CPU s | Assets in the UI |\n|---|---|--:|--:|")
    for source, python in CASES[:2] if "--quick" in sys.argv else CASES:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            package = install(source, python, folder)
            before, command = fingerprint(package), folder / "venv/bin/cost-pipeline"
            (work := folder / "work").mkdir()
            seconds = timed(*UNPRIVILEGED, command, "demo", cwd=work).cpu_seconds
            assets = assets_in_the_ui(command, work)
            (work / "cost-pipeline.yml").write_text("bigquery: {projects: [sample-project]}")
            if "uv sync --extra bigquery" not in run(command, "run", cwd=work, check=False).stderr:
                sys.exit("A missing extra did not name its install command.")
            if fingerprint(package) != before:
                sys.exit("Something was written into the installed package.")
            print(f"| {source} | {python} | {seconds:.0f} | {assets} |", flush=True)


if __name__ == "__main__":
    main()
