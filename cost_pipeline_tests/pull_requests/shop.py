"""A small synthetic dbt project, and a team that works on it through a forge."""

import json
import re
import uuid
from pathlib import PurePosixPath

from cost_pipeline.checkout.git import Git
from cost_pipeline.forges.names import manifest_artifact
from cost_pipeline_tests.checkout.repository import write

STG_ORDERS = "select id, amount, coupon from {{ source('raw', 'orders') }}"
FCT_ORDERS = "select id, amount, coupon from {{ ref('stg_orders') }}"
ORDER_HISTORY = (
    "{{ config(materialized='incremental', unique_key='id') }}\n"
    "select id, amount from {{ ref('stg_orders') }}\n"
    "{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}"
)
SHOP = {
    "dbt_project.yml": "name: shop\nprofile: shop\nconfig-version: 2\n",
    "models/sources.yml": "sources:\n  - name: raw\n    tables:\n      - name: orders\n",
    "models/stg_orders.sql": STG_ORDERS,
    "models/fct_orders.sql": FCT_ORDERS,
    "models/order_history.sql": ORDER_HISTORY,
    "models/dim_stores.sql": "select 1 as id",
}
NO_COUPON = {"models/stg_orders.sql": STG_ORDERS.replace(", coupon", "")}
HARMLESS = {"models/dim_stores.sql": "select 1 as id, 'north' as region"}
DRIFT = {"models/order_history.sql": ORDER_HISTORY.replace("amount", "amount * 2 as amount")}
DEARER = {
    "models/order_history.sql": ORDER_HISTORY.replace("amount", "amount, source.note")
    .replace("}}\n{%", "}}\njoin {{ source('raw', 'orders') }} as source using (id)\n{%")
    .replace("id, amount,", "id, source.amount,")
}
USAGE = json.dumps(
    {
        "format": 1,
        "first_day": "2026-03-01",
        "last_day": "2026-03-30",
        "projects": {
            "shop": {"model.shop.order_history": {"builds": 720, "days": 30, "cost": "0.4"}}
        },
    }
)
SOURCE_COLUMNS = ("id", "amount", "coupon", "note")


def git(folder, *arguments):
    return Git(folder).run(*map(str, arguments))


def imitate_dbt(files, name="shop", source_columns=SOURCE_COLUMNS, source=("raw", "orders")):
    """The artifacts that dbt would write for these files. The stories use dbt itself."""
    source_id = f"source.{name}.{'.'.join(source)}"

    def placed(schema, table):
        relation = f'"shop"."{schema}"."{table}"'
        return {"name": table, "database": "shop", "schema": schema, "relation_name": relation}

    nodes, exposures = {}, {}
    for path, text in files.items():
        model = PurePosixPath(path).stem
        refs = [f"model.{name}.{ref}" for ref in re.findall(r"ref\('(\w+)'\)", text or "")]
        if path.endswith("exposures.yml") and text:
            exposures[f"exposure.{name}.sales"] = {
                "name": "sales",
                "owner": {"name": "Finance"},
                "original_file_path": path,
                "depends_on": {"nodes": refs},
            }
        if not (path.endswith(".sql") and text):
            continue
        sql = re.sub(r"\{\{ ref\('(\w+)'\) \}\}", r'"shop"."main"."\1"', text)
        sql = re.sub(r"\{\{ source.*?\}\}", placed(*source)["relation_name"], sql)
        sql = sql.replace("{{ this }}", placed("main", model)["relation_name"])
        incremental = {"materialized": "incremental", "unique_key": "id"}
        nodes[f"model.{name}.{model}"] = placed("main", model) | {
            "resource_type": "model",
            "package_name": name,
            "original_file_path": path,
            "fqn": [name, model],
            "config": incremental if "incremental" in text else {"materialized": "view"},
            "depends_on": {"nodes": refs + [source_id] * ("source(" in text)},
            "raw_code": text,
            "compiled_code": re.sub(r"\{\{ config.*?\}\}|\{%.*?%\}", "", sql),
        }
    manifest = {
        "metadata": {
            "project_name": name,
            "adapter_type": "duckdb",
            "dbt_version": "1.11.0",
            "invocation_id": str(uuid.uuid4()),
        },
        "nodes": nodes,
        "sources": {source_id: placed(*source) | {"resource_type": "source", "package_name": name}},
        "exposures": exposures,
    }
    columns = {c: {"type": "INTEGER", "index": i} for i, c in enumerate(source_columns)}
    catalog = {"nodes": {}, "sources": {source_id: {"columns": columns}}}
    return {"manifest.json": json.dumps(manifest), "catalog.json": json.dumps(catalog)}


def verdict_in(markdown):
    heading = re.match(r"###\W+(\w+)", markdown)
    return heading and heading[1]


class Team:
    """People who push, open and merge, and a CI that uploads an artifact for each."""

    def __init__(self, forge, folder, files=SHOP, project="."):
        self.forge, self.folder, self.project = forge, folder / "work", project
        git(folder, "init", "-q", "-b", "main", "work")
        self.first = self.commit("main", files, start=None)

    def commit(self, branch, files, message="A change", start="main"):
        """Commit on top of the forge's `start`, and force-push that as `branch`."""
        if start:
            git(self.folder, "fetch", "-q", self.forge.repository, start)
            git(self.folder, "checkout", "-q", "--detach", "FETCH_HEAD")
        write(self.folder / self.project, files)
        git(self.folder, "add", "-A")
        git(self.folder, "commit", "-q", "--allow-empty", "-m", message)
        git(self.folder, "push", "-qf", self.forge.repository, f"HEAD:refs/heads/{branch}")
        return git(self.folder, "rev-parse", "HEAD")

    def open(self, branch, files, ci=True, **details):
        self.commit(branch, files)
        pull = self.forge.open(branch, **details)
        if ci:
            self.compile(pull)
        return pull

    def push(self, pull, files, ci=True, force=False):
        self.commit(pull.source, files, start="main" if force else pull.source)
        self.forge.synchronize(pull)
        if ci:
            self.compile(pull)

    def merge(self, pull, ci=True, **options):
        commit = self.forge.merge(pull)
        if ci:
            self.compile(commit=commit, **options)
        return commit

    def compile(self, pull=None, commit=None, **options):
        commit = commit or self.forge.trial_merge(pull)
        stamp = self.forge.git("log", "-1", "--format=%H %P", commit)
        files = self.artifacts(commit, **options) | {"commit.txt": stamp}
        return self.forge.upload(manifest_artifact(self.project), files, commit, pull)

    def files(self, commit):
        tree = commit if self.project == "." else f"{commit}:{self.project}"
        names = self.forge.git("ls-tree", "-r", "--name-only", tree).splitlines()
        prefix = "" if self.project == "." else f"{self.project}/"
        return {name: self.forge.git("show", f"{commit}:{prefix}{name}") for name in names}

    def artifacts(self, commit, **options):
        return imitate_dbt(self.files(commit), **options)

    def comment(self, pull):
        [comment] = [c for c in self.forge.comments_on(pull) if c.author == self.forge.login]
        return comment.body.partition("\n")[2]

    def verdict(self, pull):
        return verdict_in(self.comment(pull))

    def status(self, pull):
        """The newest state and description on the pull request's head."""
        _, _, state, description = [s for s in self.forge.statuses if s[0] == pull.head][-1]
        return {"failed": "failure"}.get(state, state), description
