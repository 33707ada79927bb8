"""Encrypts artifacts, which in a public repository anyone can download.

Compiled SQL holds the values of `env_var()`, and a usage file holds spend and readers' names. The
job that compiles has only a shell, so both sides use the `openssl` command.
"""

import os
import subprocess
from pathlib import Path

from cost_pipeline.errors import InputError

KEY_VARIABLE = "COST_PIPELINE_ARTIFACT_KEY"
OPENSSL = f"openssl enc -aes-256-cbc -pbkdf2 -pass env:{KEY_VARIABLE}"
_SEALED_START = b"Salted__"


def has_key() -> bool:
    return bool(os.environ.get(KEY_VARIABLE))


def sealed(content: bytes) -> bytes:
    """As it is, where there is no key."""
    return _openssl(content) if has_key() else content


def unseal(file: Path) -> None:
    """In place. A file that is missing or was never sealed is left alone."""
    if file.is_symlink() or not file.is_file():
        return
    with file.open("rb") as stream:
        if stream.read(len(_SEALED_START)) != _SEALED_START:
            return
    file.write_bytes(_openssl(file.read_bytes(), "-d"))


def _openssl(content: bytes, *options: str) -> bytes:
    done = subprocess.run([*OPENSSL.split(), *options], input=content, capture_output=True)
    if done.returncode:
        raise InputError(
            f"The artifact is encrypted, and {KEY_VARIABLE} is not set to its key.",
            "Give every job, and the sensors, the same key. After changing it, run the baseline "
            "job again.",
        )
    return done.stdout
