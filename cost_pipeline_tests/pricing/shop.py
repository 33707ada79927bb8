"""A synthetic BigQuery project, compiled to a manifest without dbt, and the data behind it."""

import json
import tempfile
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

import jinja2

from cost_pipeline.manifest.load import load_project

SCALE = 100_000_000
"""The rows that each stored row stands for."""
TODAY = date(2026, 1, 15)


@dataclass(frozen=True)
class Model:
    sql: str
    materialized: str = "table"
    config: dict = field(default_factory=dict)
    runs_a_day: float = 1
    tags: tuple = ()

    def edit(self, old, new):
        assert old in self.sql, old
        return replace(self, sql=self.sql.replace(old, new))

    def set(self, materialized=None, **config):
        return replace(
            self, materialized=materialized or self.materialized, config=self.config | config
        )


def since(column, days):
    return f"{column} >= date_sub(current_date(), interval {days} day)"


def when_incremental(condition):
    return f"{{% if is_incremental() %}} where {condition} {{% endif %}}"


def by_day(column):
    return {"field": column, "data_type": "date"}


def not_null(model, column):
    return Model(f"select {column} from {{{{ ref('{model}') }}}} where {column} is null", "test")


SHOP = {
    "stg_events": Model(
        "select event_id, user_id, event_date, kind, url, amount from {{ source('events') }}",
        "view",
        {"event_time": "event_date"},
    ),
    "stg_orders": Model(
        "select order_id, user_id, order_date, status, total from {{ source('orders') }}", "view"
    ),
    "paid_orders": Model(
        "select user_id, total from {{ ref('stg_orders') }} where status = 'paid'", "ephemeral"
    ),
    "revenue": Model("select sum(total) as total from {{ ref('paid_orders') }}"),
    "daily_events": Model(
        "select event_date, kind, count(*) as events from {{ ref('stg_events') }} "
        f"where {since('event_date', 90)} group by 1, 2",
        tags=("finance",),
    ),
    "user_spend": Model(
        "select u.user_id, u.country, sum(o.total) as spend from {{ ref('stg_orders') }} as o "
        "join {{ source('users') }} as u on o.user_id = u.user_id group by 1, 2",
        "view",
    ),
    "spend_is_known": not_null("user_spend", "spend"),
    "top_users": Model("select user_id, spend from {{ ref('user_spend') }} where spend > 100"),
    "orders_wide": Model(
        "select order_id, user_id, order_date, status, total from {{ source('orders') }}"
    ),
    "order_is_known": not_null("orders_wide", "order_id"),
    "orders_export": Model("select * from {{ ref('orders_wide') }}", runs_a_day=1 / 3),
    "fct_events": Model(
        "select event_id, event_date, kind, amount from {{ source('events') }} "
        + when_incremental(since("event_date", 3)),
        "incremental",
        {"incremental_strategy": "insert_overwrite", "partition_by": by_day("event_date")},
        runs_a_day=2,
    ),
    "fct_orders": Model(
        "select order_id, order_date, status, total from {{ ref('stg_orders') }} "
        + when_incremental(since("order_date", 3)),
        "incremental",
        {"unique_key": "order_id", "partition_by": by_day("order_date")},
    ),
    "dim_users": Model(
        "select user_id, name, country from {{ source('users') }}",
        "incremental",
        {"unique_key": "user_id", "on_schema_change": "append_new_columns"},
    ),
}

_SOURCES = {
    "events": (
        "event_date",
        """select n as event_id, n % 40 as user_id, date '2024-01-01' + (n // 4)::int as event_date,
            ['view', 'click', 'purchase'][n % 3 + 1] as kind,
            '/products/' || repeat('x', 10 + n % 30) as url, repeat('p', 60 + n % 70) as payload,
            (n % 97)::double as amount from range(4000) t(n)""",
    ),
    "orders": (
        "order_date",
        """select n as order_id, n % 40 as user_id, date '2024-01-01' + (n // 2)::int as order_date,
            ['paid', 'refunded', 'paid'][n % 3 + 1] as status, (n % 89)::double as total,
            (n % 7)::double as tax, repeat('n', 20 + n % 40) as note from range(2000) t(n)""",
    ),
    "users": (
        None,
        """select n as user_id, 'user ' || n as name, ['NL', 'US'][n % 2 + 1] as country,
            repeat('b', 200) as bio, n * 3 as points from range(40) t(n)""",
    ),
}


def load_sources(warehouse, today=TODAY):
    """Two years of rows, up to `today`."""
    warehouse.today = today
    for name, (partition, rows) in _SOURCES.items():
        arrived = f"from ({rows}) where {partition} <= date '{today}'" if partition else rows
        warehouse.add_table(f"p.raw.{name}", arrived, partition_by=partition)


def unique_id(name, model):
    return f"{'test' if model.materialized == 'test' else 'model'}.shop.{name}"


def render(models, name, *, incremental, schema="prod", wrap=lambda parent, relation: relation):
    """A model's SQL with its ephemeral parents as CTEs, its parents' ids, and those CTEs."""
    parents, ctes = [], []

    def ref(parent):
        parents.append(unique_id(parent, models[parent]))
        if models[parent].materialized != "ephemeral":
            return wrap(parent, f"`p`.`{schema}`.`{parent}`")
        sql = render(models, parent, incremental=False, schema=schema)[0]
        ctes.append({"id": parents[-1], "sql": f" __dbt__cte__{parent} as (\n{sql}\n)"})
        return f"__dbt__cte__{parent}"

    def source(table):
        parents.append(f"source.shop.raw.{table}")
        return f"`p`.`raw`.`{table}`"

    sql = jinja2.Template(models[name].sql).render(
        ref=ref,
        source=source,
        this=f"`p`.`{schema}`.`{name}`",
        is_incremental=lambda: incremental and models[name].materialized == "incremental",
    )
    return (f"with{','.join(c['sql'] for c in ctes)} {sql}" if ctes else sql), parents, ctes


def manifest(models, *, built=SHOP, schema="prod", adapter="bigquery"):
    """As `dbt compile` writes it against a warehouse that holds the models in `built`."""
    nodes = {}
    for name, model in models.items():
        exists = name in built and built[name].materialized in ("table", "incremental")
        sql, parents, ctes = render(models, name, incremental=exists, schema=schema)
        uid = unique_id(name, model)
        is_stored = model.materialized not in ("test", "ephemeral")
        nodes[uid] = _node(uid, name, schema, is_stored) | {
            "raw_code": model.sql,
            "compiled_code": sql,
            "extra_ctes": ctes,
            "language": model.config.get("language", "sql"),
            "tags": list(model.tags),
            "config": {"materialized": model.materialized, **model.config},
            "depends_on": {"nodes": list(dict.fromkeys(parents)), "macros": []},
        }
    sources = {
        (uid := f"source.shop.raw.{name}"): _node(uid, name, "raw", True) | {"identifier": name}
        for name in _SOURCES
    }
    metadata = {
        "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
        "dbt_version": "1.11.0",
        "project_name": "shop",
        "adapter_type": adapter,
    }
    return {"metadata": metadata, "nodes": nodes, "sources": sources, "macros": {}}


def _node(uid, name, schema, is_stored):
    return {
        "unique_id": uid,
        "resource_type": uid.split(".")[0],
        "name": name,
        "package_name": "shop",
        "original_file_path": f"models/{name.split('_')[0]}/{name}.sql",
        "fqn": ["shop", name],
        "database": "p",
        "schema": schema,
        "alias": name,
        "relation_name": f"`p`.`{schema}`.`{name}`" if is_stored else None,
    }


def write_manifest(folder, models, **options):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "manifest.json").write_text(json.dumps(manifest(models, **options)))
    return folder


def project(models, **options):
    with tempfile.TemporaryDirectory() as folder:
        return load_project(write_manifest(Path(folder), models, **options))


def changed(edits, models=SHOP):
    """The project with some models replaced, added, or removed by None."""
    return {name: model for name, model in (models | edits).items() if model}
