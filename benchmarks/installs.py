"""Installs the product as users do, outside the checkout, and runs the demo and the Dagster UI.

    python benchmarks/installs.py [--quick]

It needs `uv` and both Pythons, and installs the last commit. The package is made read-only, and
root gives up its right to write there anyway. `--quick` tries one of the four pairings.
"""

import itertools
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx

CHECKOUT = Path(__file__).resolve().parents[1]
PYTHONS = ("3.13", "3.11")
PATIENCE_SECONDS = 1200
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
OURS = ("VIRTUAL_ENV", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "COST_PIPELINE_")
ENVIRONMENT = {
    "PYENV_VERSION": ":".join(PYTHONS),
    **{name: value for name, value in os.environ.items() if not name.startswith(OURS)},
}
PLATFORMS = """
bigquery: {projects: [sample-project], endpoint: "http://127.0.0.1:9"}
databricks: {host: "http://127.0.0.1:9", warehouse_id: "0123456789abcdef"}
"""
EXTRAS = ("uv sync --extra bigquery", "uv sync --extra databricks")
MISSING = (
    (PLATFORMS, "run", EXTRAS),
    (PLATFORMS, "doctor", EXTRAS),
    ("pipeline: {state_url: 's3://sample/state'}", "run", ("uv pip install s3fs",)),
)
ASSETS = "{ assetNodes { isMaterializable assetMaterializations(limit: 1) { runId } } }"


def run(*command, cwd, check=True):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True
    )
    if check and done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
    return done


def requirements(folder):
    """Both from one clone, so that a commit made meanwhile changes neither."""
    run("git", "clone", "--quiet", CHECKOUT, "clone", cwd=folder)
    run("uv", "build", "--wheel", "--out-dir", folder / "dist", "clone", cwd=folder)
    [wheel] = folder.glob("dist/*.whl")
    return {"wheel": wheel, "git URL": f"cost-pipeline @ git+{(folder / 'clone').as_uri()}"}


def install(requirement, python, folder):
    run("uv", "venv", "--no-python-downloads", "--python", python, "venv", cwd=folder)
    # Linked files would take their permissions into uv's cache.
    run("uv", "pip", "install", "--python", "venv", "--link-mode", "copy", requirement, cwd=folder)
    [package] = folder.glob(f"venv/lib/python{python}/site-packages/cost_pipeline")
    run("chmod", "-R", "a-w", package, cwd=folder)
    if not run(*UNPRIVILEGED, "touch", package / "probe", cwd=folder, check=False).returncode:
        sys.exit("The package could not be made read-only.")
    if clients := [
        c for c in ("google/cloud", "databricks", "s3fs") if (package / ".." / c).exists()
    ]:
        sys.exit(f"A plain install brought {clients}.")


def assets_in_the_ui(command, work):
    """`demo --serve` runs the whole demo first."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, log = f"http://127.0.0.1:{port}", work / "demo.log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            [*command, "demo", "--serve", "--port", str(port)],
            cwd=work,
            env=ENVIRONMENT,
            stdout=output,
            stderr=output,
        ) as server,
    ):
        try:
            deadline, assets = time.monotonic() + PATIENCE_SECONDS, None
            while not assets and server.poll() is None and time.monotonic() < deadline:
                time.sleep(1)
                with suppress(httpx.TransportError):
                    reply = httpx.post(f"{url}/graphql", json={"query": ASSETS}, timeout=60)
                    listed = reply.json()["data"]["assetNodes"]
                    assets = [asset for asset in listed if asset["isMaterializable"]]
            if not assets or not all(asset["assetMaterializations"] for asset in assets):
                sys.exit(f"The UI does not show the demo's assets:\n{log.read_text()[-3000:]}")
            httpx.get(url, timeout=60).raise_for_status()
            return len(assets)
        finally:
            server.send_signal(signal.SIGINT)


def require_install_commands(command, work):
    for settings, subcommand, expected in MISSING:
        (work / "cost-pipeline.yml").write_text(settings)
        done = run(*command, subcommand, cwd=work, check=False)
        said = " ".join((done.stdout + done.stderr).split())
        if "Traceback" in said or not all(advice in said for advice in expected):
            sys.exit(f"`{subcommand}` did not name {expected}:\n{said}")


def try_out(source, requirement, python):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        install(requirement, python, folder)
        (work := folder / "work").mkdir()
        command = [*UNPRIVILEGED, folder / "venv/bin/cost-pipeline"]
        assets = assets_in_the_ui(command, work)
        require_install_commands(command, work)
    return f"| {source} | {python} | {assets} |"


def main():
    # A shell's background job ignores SIGINT, and so would the UI that it has to stop.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    print("| Install | Python | The demo's assets, materialized in the UI |\n|---|---|--:|")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        cases = list(itertools.product(requirements(Path(scratch)).items(), PYTHONS))
        wanted = cases[:1] if "--quick" in sys.argv else cases
        for row in pool.map(lambda case: try_out(*case[0], case[1]), wanted):
            print(row, flush=True)


if __name__ == "__main__":
    main()
