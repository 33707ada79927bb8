"""Kinds of change to the sample project. The first model that each names is the one edited."""

from cost_pipeline_tests.pricing.shop import SHOP, Model, by_day, not_null, since, when_incremental


def edit(name, old, new):
    return {name: SHOP[name].edit(old, new)}


def configure(name, materialized=None, **config):
    return {name: SHOP[name].set(materialized, **config)}


_RECENT = since("event_date", 90)
_CLICKS = Model("select event_id, user_id, url from {{ source('events') }}")

CHANGES = {
    "A table reads a wide column": edit("daily_events", "count(*)", "count(distinct url)"),
    "A table stops reading a column": edit(
        "daily_events", "event_date, kind,", "event_date, 1 as kind,"
    ),
    "A partition filter is removed": edit("daily_events", f"where {_RECENT}", ""),
    "A partition filter is defeated": edit(
        "daily_events", _RECENT, "cast(event_date as string) >= '2025-10-17'"
    ),
    "A window is widened": edit("daily_events", "interval 90", "interval 360"),
    "A table gains a join": edit(
        "daily_events",
        "as events from {{ ref('stg_events') }}",
        "as events, max(bio) as bio from {{ ref('stg_events') }} "
        "join {{ source('users') }} using (user_id)",
    ),
    "A view computes a column from a wider one": edit(
        "stg_events", "kind,", "substr(payload, 1, 5) as kind,"
    ),
    "A view two levels up reads more": edit(
        "stg_orders", "status, total", "status, total + tax as total"
    ),
    "A view gains a column that nobody reads": edit("stg_events", "amount", "amount, payload"),
    "A view gains a column that a table reads": edit("stg_events", "amount", "amount, payload")
    | edit("daily_events", "count(*)", "count(payload)"),
    "An ephemeral model reads more": edit("paid_orders", "'paid'", "'paid' and order_id > 0"),
    "A table becomes a view": configure("orders_wide", "view"),
    "A view becomes a table": configure("user_spend", "table"),
    "A table gains a column, and `select *` reads it": edit("orders_wide", "total", "total, tax"),
    "A table loses a column that `select *` read": edit("orders_wide", "status, ", ""),
    "A table turns to `select *`": edit(
        "orders_wide", "order_id, user_id, order_date, status, total", "*"
    ),
    "A new table": {"clicks": _CLICKS},
    "A new table, with a reader and a test": {
        "clicks": _CLICKS,
        "urls": Model("select url, count(*) as clicks from {{ ref('clicks') }} group by 1"),
        "click_is_known": not_null("clicks", "event_id"),
    },
    "A new view, and a table on it": {
        "clicks": _CLICKS.set("view"),
        "urls": Model("select url, count(*) as clicks from {{ ref('clicks') }} group by 1"),
    },
    "A new test on a view": {"country_is_known": not_null("user_spend", "country")},
    "A test is removed": {"spend_is_known": None},
    "A table is removed": {"orders_export": None},
    "An incremental model becomes a table": configure("fct_events", "table"),
    "A lookback grows under `insert_overwrite`": edit("fct_events", "interval 3", "interval 30"),
    "An incremental model reads a wide column": edit(
        "fct_events",
        "kind, amount from {{ source('events') }} ",
        "kind, amount from (select * from {{ source('events') }} where payload != '') ",
    ),
    "A MERGE loses its incremental filter": edit(
        "fct_orders", when_incremental(since("order_date", 3)), ""
    ),
    "A MERGE gains `incremental_predicates`": configure(
        "fct_orders", incremental_predicates=[since("DBT_INTERNAL_DEST.order_date", 7)]
    ),
    "A MERGE becomes `insert_overwrite`": configure(
        "fct_orders", incremental_strategy="insert_overwrite"
    ),
    "An unpartitioned MERGE gains a column": edit("dim_users", "country", "country, points"),
    "A table becomes incremental": {
        "orders_wide": Model(
            f"{SHOP['orders_wide'].sql} {when_incremental(since('order_date', 0))}", "incremental"
        )
    },
    "A model moves to microbatches": {
        "fct_events": Model(
            "select event_id, event_date, kind, amount from {{ ref('stg_events') }}",
            "incremental",
            {
                "incremental_strategy": "microbatch",
                "partition_by": by_day("event_date"),
                "event_time": "event_date",
                "batch_size": "day",
                "lookback": 20,
            },
            runs_a_day=2,
        )
    },
}

_MONTH = since("event_date", 30)
_PAID = "status, total from {{ ref('stg_orders') }}"

# Written after the estimator, and first run with no change to it.
LATER_CHANGES = {
    "A window is narrowed": edit("daily_events", "interval 90", "interval 7"),
    "A view gains a time filter": edit(
        "stg_events", "('events') }}", f"('events') }}}} where {_MONTH}"
    ),
    "A table gains a time filter": edit(
        "orders_wide", "('orders') }}", f"('orders') }}}} where {since('order_date', 60)}"
    ),
    "A table gains a union": edit(
        "revenue",
        "('paid_orders') }}",
        "('paid_orders') }} union all select sum(amount) from {{ ref('stg_events') }}",
    ),
    "A table reads a table in place of a view": {
        "top_users": Model(
            "select user_id, sum(total) as spend from {{ ref('orders_wide') }} group by 1"
        )
    },
    "A table is renamed": {"top_users": None, "best_users": SHOP["top_users"]},
    "A view becomes ephemeral": configure("stg_orders", "ephemeral"),
    "An ephemeral model becomes a table": configure("paid_orders", "table"),
    "A staging view becomes a partitioned table": configure(
        "stg_events", "table", partition_by=by_day("event_date")
    ),
    "An incremental model becomes a view": configure("fct_orders", "view"),
    "An incremental model is removed": {"fct_events": None},
    "A MERGE loses its key": configure("fct_orders", unique_key=None),
    "A lookback grows under MERGE": edit("fct_orders", "interval 3", "interval 60"),
    "`insert_overwrite` becomes a MERGE": configure(
        "fct_events", incremental_strategy="merge", unique_key="event_id"
    ),
    "A MERGE gains `on_schema_change`": configure("fct_orders", on_schema_change="fail"),
    "A new test on an incremental model": {"kind_is_known": not_null("fct_events", "kind")},
    "A new test selects `*`": {
        "amount_is_positive": Model(
            "select * from {{ ref('stg_events') }} where amount < 0", "test"
        )
    },
    "A table's column is computed from a wider one": edit(
        "orders_wide", "status, total", "note as status, total"
    ),
    "A table keeps fewer rows": edit(
        "orders_wide", "('orders') }}", "('orders') }} where status = 'paid'"
    ),
}
