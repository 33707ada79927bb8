"""A repository whose `dbt` only copies out a manifest that is kept beside the project."""

import json
import sys

from cost_pipeline_tests.checkout.repository import commit, write

_SCRIPT = """
import json, os, shutil, sys, time
flags = dict(zip(sys.argv, sys.argv[1:]))
with open(sys.argv[0] + ".log", "a") as log:
    log.write(json.dumps({"pid": os.getpid(), "argv": sys.argv}) + "\\n")
time.sleep(float(os.environ.get("COMPILE_SECONDS", 0)))
name = "full.json" if "--full-refresh" in sys.argv else "normal.json"
shutil.copy(os.path.join(flags["--project-dir"], name), flags["--target-path"] + "/manifest.json")
"""


def scripted_repository(folder, base, head, output):
    """`base` and `head` are each a normal and a full-refresh manifest. Returns the root and dbt."""
    root, dbt = folder / "repo", folder / "dbt"
    dbt.write_text(f"#!{sys.executable}{_SCRIPT}")
    dbt.chmod(0o755)
    profiles = {"shop": {"target": "prod", "outputs": {"prod": output}}}
    settings = {
        "dbt_project.yml": "{name: shop, profile: shop}",
        "profiles.yml": json.dumps(profiles),
    }
    commit(root, settings | _files(*base))
    write(root, _files(*head))
    return root, dbt


def calls(dbt):
    log = dbt.with_suffix(".log")
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def _files(normal, full):
    models = {node["original_file_path"]: node["raw_code"] for node in normal["nodes"].values()}
    return models | {"normal.json": json.dumps(normal), "full.json": json.dumps(full)}
