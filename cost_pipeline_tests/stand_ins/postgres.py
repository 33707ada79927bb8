"""A PostgreSQL server of the test's own, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

INITDB = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default="")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def postgres_server(username):
    """Gives its port."""
    programs, port = Path(INITDB).resolve().parent, free_port()
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as data:
        if user:
            shutil.chown(data, user)

        def call(program, *arguments):
            command = [programs / program, "-D", data, *arguments]
            subprocess.run(command, user=user, cwd=data, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "--auth=trust", f"--username={username}", "--no-sync", "--encoding=UTF8")
        call("pg_ctl", "start", "-o", f"-F -h 127.0.0.1 -p {port} -k {data}")
        try:
            yield port
        finally:
            call("pg_ctl", "stop", "--mode=immediate")
