"""Open, blocked, fixed, safe, merged, baseline stored, item opened, item closed.

With real git and real dbt: once under the real Dagster daemon, and once by running the steps of the
workflows that `init` writes.
"""

import dataclasses
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pytest

from cost_pipeline.defs.instance import instance_folder
from cost_pipeline.store.state.state_file import State
from cost_pipeline_tests.conftest import run_cli
from cost_pipeline_tests.pull_requests.conftest import on_both_forges, repository_on
from cost_pipeline_tests.pull_requests.runners import BIN, GitHubActions, GitLabCi
from cost_pipeline_tests.pull_requests.shop import DRIFT, NO_COUPON, SHOP, Team, git, write

pytestmark = pytest.mark.slow

FOLDER = "transform"
PROFILE = {
    "profiles.yml": "shop:\n  target: prod\n  outputs:\n    prod:\n      type: duckdb\n"
    "      path: \"{{ env_var('WAREHOUSE') }}\"\n"
}
FIX = {"models/stg_orders.sql": SHOP["models/stg_orders.sql"]}
REVERT = {"models/order_history.sql": SHOP["models/order_history.sql"]}
FILE_ISSUES = "ci: {file_issues: true}\n"

# Real dbt, but each distinct command on the same files runs once for all the stories.
_REMEMBERING_DBT = """#!/bin/bash
set -e
[ -z "$GITHUB_TOKEN$GITLAB_TOKEN" ] || { echo "dbt was handed a token"; exit 1; }
[ "$1" = deps ] && exit 0
kept="$(dirname "$0")/$1-$(git rev-parse HEAD:./ | cut -c1-12)"
[ -d "$kept" ] || REAL_DBT "${@:1:$#-1}" "$kept" --quiet
mkdir -p "${!#}"
if [ "$1" = docs ]; then cp "$kept/catalog.json" "${!#}"; else cp "$kept"/*.json "${!#}"; fi
"""


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    folder = tmp_path_factory.mktemp("warehouse")
    with duckdb.connect(folder / "shop.duckdb") as connection:
        connection.execute(
            "create schema raw; create table raw.orders as select 1 id, 2 amount, 3 coupon;"
            "create table order_history as select id, amount from raw.orders"
        )
    (folder / "dbt").write_text(_REMEMBERING_DBT.replace("REAL_DBT", str(BIN / "dbt")))
    (folder / "dbt").chmod(0o755)
    return folder


def set_up(forge, folder, warehouse, *options, files=()):
    """A team whose CI is what `init` wrote, and the runner for it."""
    team = Team(forge, folder, SHOP | PROFILE | dict(files), FOLDER)
    (team.folder / "cost-pipeline.yml").write_text(FILE_ISSUES)
    done = run_cli("init", "--forge", forge.kind, "--package", "/p", *options, cwd=team.folder)
    assert done.returncode == 0, done.stderr
    team.commit("main", {}, start=None)
    runner = GitHubActions if forge.kind == "github" else GitLabCi
    variables = {"WAREHOUSE": str(warehouse / "shop.duckdb")}
    return team, runner(forge, folder, warehouse / "dbt", variables)


@on_both_forges
def test_from_ci_alone(forge, tmp_path, warehouse):
    forge.login = {"github": "github-actions[bot]"}.get(forge.kind, forge.login)
    team, ci = set_up(forge, tmp_path, warehouse)
    assert "Stored the baseline of shop" in ci.run().log

    pull = team.open("feature", NO_COUPON | DRIFT, ci=False, title="Double the amounts")
    blocked = ci.run(pull)
    assert not blocked.passed
    assert team.status(pull)[0] == "failure", blocked.log
    assert team.verdict(pull) == "Blocked"
    comment = forge.comments[0].id

    team.push(pull, FIX, ci=False)
    forge.label(pull, "cost-ack:order_history")
    assert ci.run(pull).passed
    assert team.verdict(pull) == "Safe"
    assert [each.id for each in forge.comments] == [comment]

    team.merge(pull, ci=False)
    assert "Needs a full refresh (new)" in ci.run().log
    [issue] = forge.issues
    assert issue.is_open
    assert "Double the amounts" in issue.body

    team.merge(team.open("revert", REVERT, ci=False), ci=False)
    assert "Closed" in ci.run().log
    assert not issue.is_open


FIRST_DAY = {
    "pyproject.toml": "[project]\nname = 'shop'\ndependencies = ['dbt-duckdb<2']",
    "packages.yml": "packages:\n  - revision: main\n"
    "    git: file://{{ env_var('PACKAGES') }}/{{ env_var('DBT_ENV_SECRET_PAT') }}",
    # dbt-duckdb cannot be denied a table, so its catalog query fails as another adapter's would.
    "macros/catalog.sql": """{% macro get_catalog(information_schema, schemas) %}
        {% if 'locked' in schemas %}{% do run_query('select * from denied') %}{% endif %}
        {{ return(dbt.duckdb__get_catalog(information_schema, schemas)) }}{% endmacro %}""",
    "models/locked.yml": "sources: [{name: locked, database: memory, tables: [{name: payroll}]}]",
    "models/dim_stores.sql": "select {{ private.one() }} as id, '{{ env_var('SALT', 'x') }}' as s",
}
QUERIES_A_NEW_MODEL = {
    "models/regions.sql": "select 'north' as region",
    "models/by_region.sql": "{% set regions = ref('regions') %}"
    "{% if execute %}{% do run_query('select * from ' ~ regions) %}{% endif %} select 1 as id",
}


@on_both_forges
def test_a_first_day_in_a_public_repository_with_a_private_package(forge, tmp_path, warehouse):
    forge.is_public = True
    forge.login = {"github": "github-actions[bot]"}.get(forge.kind, forge.login)
    package = tmp_path / "only-with-this-token"
    macro = "{% macro one() %}1{% endmacro %}"
    write(package, {"dbt_project.yml": "name: private", "macros/one.sql": macro})
    for command in (("init", "-qb", "main"), ("add", "."), ("commit", "-qm", "Start")):
        git(package, *command)
    team, ci = set_up(forge, tmp_path, warehouse, files=FIRST_DAY)
    ci.add_tools(dbt=f'exec {BIN / "dbt"} "$@"')
    ci.variables |= {
        "PACKAGES": str(tmp_path),
        "DBT_ENV_SECRET_PAT": package.name,
        "SALT": "pepper",
    }
    assert "Anyone could download" in ci.run().log
    ci.variables["COST_PIPELINE_ARTIFACT_KEY"] = "synthetic key"
    log = ci.run().log
    assert ("The catalog is incomplete" in log, "Stored the baseline" in log) == (True, True), log
    assert "Sources: 1 of 2 match the catalog" in log

    pull = team.open("feature", NO_COUPON | QUERIES_A_NEW_MODEL, ci=False)
    log = ci.run(pull).log
    assert team.verdict(pull) == "Blocked", log
    assert "by_region" in team.comment(pull).partition("ot checked")[2]
    assert not any(b"pepper" in content for content in ci.uploaded)
    if forge.kind == "github":  # The script is the same on both, and a compile takes seconds.
        team.merge(pull, ci=False)
        assert "Stored the baseline" in ci.run().log


@contextmanager
def daemon(folder):
    env = os.environ | {"DAGSTER_HOME": str(instance_folder(folder / "home"))}
    command = [Path(sys.executable).with_name("dagster-daemon"), "run", "-f", "location.py"]
    with (
        (folder / "daemon.log").open("a") as log,
        subprocess.Popen(
            command, cwd=folder, env=env, stdout=log, stderr=log, start_new_session=True
        ) as process,
    ):
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


_IN_THE_DAEMON = """
run_launcher:
  module: dagster._core.launcher.sync_in_memory_run_launcher
  class: SyncInMemoryRunLauncher
"""
LOCATION = """
import dagster as dg
from cost_pipeline.defs import merges, pull_requests
from cost_pipeline.settings import load_settings

settings = load_settings()
defs = dg.Definitions.merge(
    merges.definitions(settings),
    pull_requests.definitions(settings),
    dg.Definitions(executor=dg.in_process_executor),
)
"""


@on_both_forges
def test_under_the_daemon(forge, tmp_path, warehouse):
    def until(condition):
        deadline = time.monotonic() + 600
        while not condition():
            assert time.monotonic() < deadline, (tmp_path / "daemon.log").read_text()[-8000:]
            time.sleep(0.2)

    def verdict():
        return forge.comments and team.verdict(pull)

    def has_status(state):
        """The status may follow the comment by a moment."""
        return any(s[0] == pull.head for s in forge.statuses) and team.status(pull)[0] == state

    team, ci = set_up(forge, tmp_path, warehouse, "--sensors")
    repository = repository_on(forge, interval_seconds=5, retry_seconds=0, silence_seconds=60)
    section = dataclasses.asdict(repository) | {"projects": [{"path": FOLDER}]}
    settings = {"home": "home", "repositories": [section]}
    write(tmp_path, {"cost-pipeline.yml": json.dumps(settings), "location.py": LOCATION})
    state = State(tmp_path / "home")
    if forge.kind == "gitlab":
        # Starting a process for each run is most of the cost, and one story shows that it works.
        with (instance_folder(state.home) / "dagster.yaml").open("a") as file:
            file.write(_IN_THE_DAEMON)

    ci.run()
    with daemon(tmp_path):
        until(lambda: state.merges())
        pull = team.open("feature", NO_COUPON | DRIFT, ci=False, title="Double the amounts")
        ci.run(pull)
        until(lambda: verdict() == "Blocked" and has_status("failure"))
        comment = forge.comments[0].id

        team.push(pull, FIX, ci=False)
        forge.label(pull, "cost-ack:order_history")
        ci.run(pull)
        until(lambda: verdict() == "Safe")
        assert [each.id for each in forge.comments] == [comment]

    # The daemon has been killed, perhaps in the middle of that run, and misses the merge.
    merged = team.merge(pull, ci=False)
    ci.run()
    with daemon(tmp_path):
        until(lambda: forge.issues and state.open_items())
        [item] = state.open_items()
        assert (item.commit, item.pull.title) == (merged, "Double the amounts")
        assert state.baseline("shop", merged)

        team.merge(team.open("revert", REVERT, ci=False), ci=False)
        ci.run()
        until(lambda: not forge.issues[0].is_open)
        until(lambda: item.id not in [each.id for each in state.open_items()])
        assert len(forge.comments) == 1
