"""The examples in the README and the docs."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from cost_pipeline_tests.docs.references import DOCS

README = DOCS.parent / "README.md"
TASK_PAGES = sorted(DOCS.glob("*.md"))
REFERENCE_PAGES = sorted(DOCS.glob("reference/*.md"))
PAGES = [README, *REFERENCE_PAGES, *TASK_PAGES, DOCS.parent / "CHANGELOG.md"]
OURS = r"(?:uv run )?cost-pipeline ([a-z].*)"
_PROGRAMS = "cost-pipeline|dagster|duckdb|pytest|python|uv"


def blocks(page, language):
    return re.findall(rf"(?ms)^ *```(?:{language})\n(.*?)^ *```", page.read_text())


def command_lines(pages=PAGES):
    """Each distinct command, in a shell block or between backticks, in the order of the pages."""
    lines = []
    for page in pages:
        for block in blocks(page, "sh|console|bash|shell"):
            lines += block.replace("\\\n", " ").splitlines()
        lines += re.findall(rf"`((?:{_PROGRAMS}) [^`]+)`", page.read_text())
    bare = (" ".join(re.sub(r"(^|\s)#.*", "", line).split()) for line in lines)
    return list(dict.fromkeys(filter(None, bare)))


def documented_commands():
    """The arguments of each `cost-pipeline` command that needs no CI job around it."""
    found = (re.fullmatch(OURS, line) for line in command_lines())
    split = (shlex.split(re.split(r" [>|&]", match[1])[0]) for match in found if match)
    return [arguments for arguments in dict.fromkeys(map(tuple, split)) if arguments[0] != "ci"]


def shell(line, folder, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path} | variables
    done = subprocess.run(
        ["bash", "-ec", line], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
