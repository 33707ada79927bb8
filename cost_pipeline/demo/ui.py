"""The Dagster UI and daemon, on the sample company."""

import os
import socket
import sys
from typing import NoReturn

from cost_pipeline.defs.instance import instance_folder
from cost_pipeline.demo.company import Company
from cost_pipeline.errors import InputError

# `dg dev`, which it recommends, is another package.
_NOT_FOR_USERS = "ignore:Function `dev_command` is superseded"


def serve(company: Company, port: int) -> NoReturn:
    """Become `dagster dev`, so that Ctrl-C and other signals reach it directly."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise InputError(
            f"Cannot use port {port}: {os.strerror(error.errno or 0)}.", "Give another with --port."
        ) from None
    variables = {
        "DAGSTER_HOME": str(instance_folder(company.folder)),
        "COST_PIPELINE_CONFIG": str(company.settings_file),
    }
    options = ["--module-name=cost_pipeline.definitions", f"--port={port}", "--log-level=warning"]
    address = f"http://127.0.0.1:{port}/asset-groups"
    print(f"\nThe graph will be at {address} in a few seconds. Ctrl-C stops it.", flush=True)
    os.chdir(company.folder)
    # Each run writes its every event to the terminal, whatever the log level.
    log = company.folder / "dagster" / "dev.log"
    print(f"Dagster's own output goes to {log}.", flush=True)
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    os.execve(
        sys.executable,
        [sys.executable, "-W", _NOT_FOR_USERS, "-m", "dagster", "dev", *options],
        os.environ | variables,
    )
