"""Runs an edit in a shell, with a `databricks` that prints the request that it would send."""

import json
import os
import shutil
import subprocess

import pytest

_CLI = """#!/bin/sh
if [ "$2" = get ]; then cat "$1.answer"; exit; fi
for last; do :; done
case $last in @*) cat "${last#@}";; *) echo "$last";; esac
"""


def request_of(edit, answers, folder):
    """`answers` has what `get` returns, by command group."""
    if not shutil.which("jq"):
        pytest.skip("needs jq")
    (folder / "databricks").write_text(_CLI)
    (folder / "databricks").chmod(0o755)
    for group, answer in answers.items():
        (folder / f"{group}.answer").write_text(json.dumps(answer))
    env = {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
    return json.loads(subprocess.check_output(["sh", "-c", edit], cwd=folder, env=env))


def known_to(kind, request):
    """The SDK drops any field that its API does not have."""
    assert kind.from_dict(request).as_dict() == request
    return request
