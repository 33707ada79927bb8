"""`fix` makes a saving's edit, and the project then builds the tables that it did before."""

import json
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import duckdb
import jinja2
import pytest

from cost_pipeline.errors import InputError
from cost_pipeline.settings import Settings
from cost_pipeline.workflows.fix import apply_fix, plan_fix
from cost_pipeline.workflows.import_files import import_files
from cost_pipeline.workflows.insights.savings import find_savings
from cost_pipeline_tests.checkout.repository import commit, write
from cost_pipeline_tests.savings.company import FIRST, ORDERS, Job, write_jobs
from cost_pipeline_tests.stand_ins.bigquery_engine import Engine

pytestmark = pytest.mark.slow

COPIED = "models/marts/copied.sql"
DBT = str(Path(sys.executable).with_name("dbt"))


@pytest.fixture
def project(tmp_path):
    """The files of the company's project that these tests edit."""
    files = {
        "dbt_project.yml": "name: shop  # ours\r\n",
        COPIED: "select id, created_at\nfrom `p`.`raw`.`orders`\n",
    }
    for path, text in files.items():
        (tmp_path / "project" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "project" / path).write_bytes(text.encode())
    return tmp_path / "project"


def test_a_dry_run_prints_a_patch_that_git_applies(settings, project, cli):
    env = {"COST_PIPELINE_HOME": str(settings.home)}
    before = (project / COPIED).read_text()
    patch = cli("fix", "copied", "--dry-run", "--project-dir", project, env=env).stdout
    assert (project / COPIED).read_text() == before
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=project, check=True)
    (project / COPIED).rename(project / "patched")
    (project / COPIED).write_text(before)
    apply_fix(plan_fix(settings, "copied", project))
    assert (project / "patched").read_text() == (project / COPIED).read_text() != before


def test_a_packages_model_is_disabled_once_and_line_ends_are_kept(settings, project):
    apply_fix(plan_fix(settings, "packaged", project))
    assert (project / "dbt_project.yml").read_bytes() == (
        b"name: shop  # ours\r\nmodels:\r\n  vendor:\r\n    marts:\r\n      packaged:\r\n"
        b"        +enabled: false\r\n"
    )
    assert plan_fix(settings, "packaged", project).files == {}


@pytest.mark.parametrize(
    ("path", "text", "words"),
    [
        (COPIED, "select id, max(created_at) from `p`.`raw`.`orders`", "no longer the SQL"),
        (COPIED, None, "has no file"),
        ("dbt_project.yml", "name: other", "is in the project `shop`"),
    ],
)
def test_only_what_was_judged_is_edited(settings, project, path, text, words):
    (project / path).write_text(text) if text else (project / path).unlink()
    with pytest.raises(InputError, match=words):
        plan_fix(settings, "copied", project)


def test_a_saving_outside_the_project_is_printed_and_not_run(settings, cli):
    env = {"COST_PIPELINE_HOME": str(settings.home)}
    [saving] = (each for each in find_savings(settings).savings if "own.steady" in each.title)
    printed = cli("fix", saving.id, env=env).stdout
    assert all(words in printed for words in (saving.edit, saving.terraform, "Nothing was run"))


def test_bigquerys_incremental_edit_keeps_the_rows_and_reads_days(settings, project):
    [(_, edited)] = plan_fix(settings, "copied", project).files.values()
    engine, config = Engine(scale=10**6), {}
    # A row every six hours. Every third is loaded two days late.
    rows = """select range as id, timestamp '2026-01-01' + to_hours(6 * range) as created_at,
        created_at::date + if(range % 3 = 0, 2, 0) as loaded from range(400)"""
    for today in (FIRST + timedelta(n) for n in (0, 1, 2, 9)):
        engine.today = today
        loaded = f"from ({rows}) where loaded <= '{today}'"
        engine.add_table(ORDERS, loaded, partition_by="created_at::date")
        sql = jinja2.Template(edited).render(
            config=lambda **given: config.update(given) or "",
            is_incremental=lambda today=today: today > FIRST,
        )
        if today == FIRST:
            whole = engine.execute(f"create table `p.marts.copied` as {sql}").bytes_billed
            continue
        [latest] = engine.execute("select max(created_at) as t from `p.marts.copied`").rows
        sql = sql.replace("_dbt_max_partition", f"timestamp('{latest['t']}')")
        assert (
            engine.execute(f"create or replace table `p.marts.new` as {sql}").bytes_billed
            < whole / 4
        )
        days = "select date(created_at) from `p.marts.new`"
        engine.execute(f"delete from `p.marts.copied` where date(created_at) in ({days})")
        engine.execute("insert into `p.marts.copied` select * from `p.marts.new`")
        stored, source = (
            engine.execute(f"select id from `{table}` order by id").rows
            for table in ("p.marts.copied", ORDERS)
        )
        assert stored == source
    assert config["incremental_strategy"] == "insert_overwrite"
    assert config["partition_by"] == {"field": "created_at", "data_type": "timestamp"}


FROM_ORDERS = "from {{ source('raw', 'orders') }}"
MODELS = {
    "big": f"-- Kept for the audit.\nselect kind, sum(amount) as total {FROM_ORDERS} group by 1",
    "leaf": "{{ config(\n    tags=['old'],\n    enabled=true\n) }}\nselect * from {{ ref('big') }}",
    "totals": "{{ config(materialized='view') }}\n"
    f"select kind, sum(amount) as total {FROM_ORDERS} group by 1",
    "copied": "{{ config(materialized='table') }}\n\n"
    f"with orders as (select * {FROM_ORDERS})\n\nselect kind, created_at from orders -- no key",
    "visits": f"select created_at::date as visit_date, count(*) as n {FROM_ORDERS} group by 1",
    "last_week": "select * from {{ ref('visits') }} where visit_date >= current_date - 6",
    "hits": f"select distinct kind, amount {FROM_ORDERS}",
    "purchases": "select amount from {{ ref('hits') }} where kind = 3",
    "heavy": f"select kind, count(distinct amount) as amounts {FROM_ORDERS} group by 1",
    "wide": f"select id, amount, note {FROM_ORDERS}",
    "narrow": "with wide as (select * from {{ ref('wide') }}) select id, amount from wide",
}
FILES = {f"models/{name}.sql": sql for name, sql in MODELS.items()} | {
    ".gitignore": "target\nlogs\ndbt_packages\npackage-lock.yml\n.user.yml\n",
    "dbt_project.yml": "name: shop\nprofile: shop\nmodels:\n  +materialized: table  # by default\n",
    "packages.yml": "packages: [{local: vendor}]",
    "vendor/dbt_project.yml": "name: vendor",
    "vendor/models/packaged.sql": "{{ config(enabled=true, materialized='table') }} select 1 as n",
    "models/all.yml": """
sources: [{name: raw, tables: [{name: orders}]}]
models:
  - {name: leaf, columns: [{name: kind, data_tests: [unique]}]}
  - name: totals
    columns: [{name: kind, data_tests: [unique, not_null]}, {name: total, data_tests: [not_null]}]
""",
}
UNREAD = ("big", "leaf", "packaged")
READ_OUTSIDE = ("totals", "copied", "last_week", "purchases", "narrow", "heavy")


def synthetic_history(manifest):
    """Five weeks in which each table and test scans a TiB or so a day."""

    def stored(node):
        parents = (manifest["nodes"].get(uid) for uid in node["depends_on"]["nodes"])
        return tuple(
            f"p.marts.{p['name']}" if p and p["name"] != "totals" else ORDERS for p in parents
        )

    for uid, node in manifest["nodes"].items():
        relation = f"p.marts.{node['name']}" if uid.startswith("model.") else None
        tib = 0 if node["name"] == "totals" else lambda today: 1 + today / 200
        tib = 0.001 if node["name"] == "unique_leaf_kind" else tib
        yield Job(stored(node), relation, tib, days=range(36), node=uid)
    for name in READ_OUTSIDE:
        yield Job((f"p.marts.{name}",), days=range(36), sql=f"select * from {name}")


def test_every_kind_of_dbt_edit_leaves_the_tables_as_they_were(tmp_path, cli, reserved):
    root, database = tmp_path / "repo", tmp_path / "p.duckdb"
    output = {"type": "duckdb", "path": str(database), "schema": "marts"}
    profile = {"shop": {"target": "prod", "outputs": {"prod": output}}}
    commit(root, FILES | {"profiles.yml": json.dumps(profile)})

    def dbt(*arguments):
        done = subprocess.run([DBT, *arguments], cwd=root, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout

    def load(days_ago):
        """Two rows at each time. Every third row is loaded two days late."""
        with duckdb.connect(database) as connection:
            connection.execute(
                f"""create schema if not exists raw;
                create or replace table raw.orders as
                select range as id, range % 5 as kind, range % 7 as amount, repeat('n', 40) as note,
                    current_date - to_hours(range // 2 * 6) as created_at
                from range(200)
                where created_at::date + if(range % 3 = 0, 2, 0) <= current_date - {days_ago}"""
            )

    def tables():
        with duckdb.connect(database) as connection:
            names = {*MODELS, "packaged"} - {"wide"}
            return {n: connection.sql(f"from marts.{n} order by all").fetchall() for n in names}

    load(10)
    dbt("deps")
    dbt("build")
    at_first = tables()
    dbt("docs", "generate")
    exports = tmp_path / "exports"
    artifacts = {n: (root / "target" / n).read_text() for n in ("manifest.json", "catalog.json")}
    write(exports, artifacts)
    write_jobs(exports, list(synthetic_history(json.loads(artifacts["manifest.json"]))))
    settings = Settings(home=tmp_path / "home")
    import_files([exports], settings)

    savings = [each for each in find_savings(settings).savings if each.can_fix]
    assert {(each.kind, each.subject.rpartition(".")[2]) for each in savings} == {
        ("unread_model", "leaf"),
        ("unread_model", "packaged"),
        ("test_on_view", "totals"),
        ("make_incremental", "copied"),
        ("partition_key", "visits"),
        ("cluster_key", "hits"),
        ("unused_columns", "wide"),
    }
    for saving in savings[1:]:
        apply_fix(plan_fix(settings, saving.id, root))
    apply_fix(plan_fix(reserved.settings, "heavy", root))
    assert "reservation='none'" in (root / "models/heavy.sql").read_text()
    flags = ("--project-dir", root, "--dbt", DBT, "--against", "HEAD", "--format", "json")
    done = cli("fix", savings[0].id, *flags, env={"COST_PIPELINE_HOME": str(settings.home)})
    checked = json.loads(done.stdout)
    assert (checked["applied"], checked["saving"]["id"]) == (True, savings[0].id)
    assert checked["verdict"] != "blocked", checked["findings"]
    assert len([each for each in checked["changes"] if each["node"].startswith("model.")]) == 9
    assert "-- Kept for the audit." in (root / "models/big.sql").read_text()

    for days_ago in (9, 8, 0):
        load(days_ago)
        dbt("build")
    fixed = tables()
    with duckdb.connect(database) as connection:
        assert connection.sql("from marts.wide").columns == ["id", "amount"]
        assert not connection.sql("from duckdb_views() where view_name = 'totals'").fetchall()
    subprocess.run(["git", "checkout", "."], cwd=root, check=True, capture_output=True)
    dbt("build")
    assert fixed == tables() | {name: at_first[name] for name in UNREAD}
    assert fixed["copied"] != at_first["copied"]
