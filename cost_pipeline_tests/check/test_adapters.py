"""What each adapter does with a change, branch by branch of its macros.

`test_adapter_macros.py` and the random changes hold the same data against the real adapters.
"""

import pytest

from cost_pipeline_tests.check.projects import alarms, check, config
from cost_pipeline_tests.check.rule_cases import (
    ALL,
    APPENDS,
    AS_TEXT,
    DAILY,
    DOUBLED,
    EXTRA,
    MORE,
    NO_STATUS,
    RECENT,
    SYNCS,
    M,
    generic_test,
    made,
    merged,
    snapshot,
    table,
    view,
)

INVALID, REFUSED = "fails m invalid_config", "fails m schema_change_refused"
STUCK, WRONG_KIND = "fails m configuration_refused", "fails m materialization_refused"
UNFIT, DRIFT = "fails m config_column_type", "diverges m logic_drift"
OLD_TYPE = f"diverges m type_not_applied, {DRIFT}"
OVERWRITES = {"incremental_strategy": "insert_overwrite"}
COPIES = OVERWRITES | {"partition_by": DAILY | {"copy_partitions": True}}
BATCHES = {"incremental_strategy": "microbatch", "event_time": "day", "batch_size": "day"}
MAPPED = {"tblproperties": {"delta.columnMapping.mode": "name"}}
WIDENS = SYNCS | {"tblproperties": {"delta.enableTypeWidening": "true"}}
FAILS = {"on_configuration_change": "fail"}
MIRRORS = {"not_matched_by_source_action": "delete"}
REQUIRES = {"partition_by": DAILY, "require_partition_filter": True}
RECASED, QUOTED = (ALL.replace("amount", f"amount as {name}") for name in ("Amount", '"Amount"'))
SEED = {"m": None, "seed:m": "id\n1\n"}
AS_SNAPSHOT = {"m": None} | snapshot()


def cast(kind):
    return ALL.replace("amount", f"cast(amount as {kind}) as amount")


def struct(fields):
    return f"id, day, struct({fields}) as s"


def mv(columns=ALL, **settings):
    return made("materialized_view", columns, **settings)


def dynamic(columns=ALL, **settings):
    return made("dynamic_table", columns, **{"target_lag": "1 hour"} | settings)


def reader(sql, kind="table", name="r"):
    return {name: config(materialized=kind) + sql}


def over(parent, sql):
    return made(parent) | reader(sql, "materialized_view")


CASES = {
    "bigquery": [
        (merged(**COPIES), merged(MORE, **COPIES), REFUSED),
        (merged(cast("numeric"), **COPIES), merged(**COPIES), REFUSED),
        (merged(cast("numeric")), merged(), OLD_TYPE),
        (merged(**COPIES), merged(**COPIES, cluster_by="id"), STUCK),
        (
            merged(partition_by=DAILY),
            merged(partition_by=DAILY | {"copy_partitions": True}),
            INVALID,
        ),
        (EXTRA, merged(filtered=False, partition_by=DAILY, **BATCHES), INVALID),
        (EXTRA, merged(filtered=False, partition_by=DAILY | {"granularity": "day"}, **BATCHES), ""),
        (table(), table(partition_by="day"), INVALID),
        (table(), table(partition_by={"field": "id", "data_type": "int64"}), INVALID),
        (table(), table(MORE, cluster_by=MORE.split(", ")), INVALID),
        (table(cluster_by="amount"), table(cast("float64"), cluster_by="amount"), UNFIT),
        (
            table(partition_by=DAILY),
            table("cast(day as timestamp) as day", partition_by=DAILY),
            UNFIT,
        ),
        (merged(struct("id, amount"), **SYNCS), merged(struct("id"), **SYNCS), REFUSED),
        (merged(**SYNCS), merged("id, status, day as amount, day", **SYNCS), REFUSED),
        (snapshot(), snapshot(AS_TEXT), REFUSED),
        (
            snapshot(check_cols="all"),
            snapshot(f"{ALL}, cast(null as array<int64>) as ids", check_cols="all"),
            UNFIT,
        ),
        (snapshot(), snapshot(f"{ALL}, cast(null as array<int64>) as ids"), ""),
        (mv(), view(), WRONG_KIND),
        (mv(), table(), ""),
        (mv(**FAILS), mv(**FAILS, max_staleness="x"), STUCK),
        (
            mv(on_configuration_change="continue"),
            mv(on_configuration_change="continue", cluster_by="id"),
            "diverges m layout_not_applied",
        ),
        (over("table", f"select amount from {M}"), table(DOUBLED), ""),
        (view(), dynamic(), INVALID),
        (
            merged(filtered=False, partition_by=DAILY),
            merged(filtered=False, **REQUIRES),
            "diverges m layout_not_applied",
        ),
        (
            table(**REQUIRES),
            reader(f"select day, count(*) as n from {M} where id > 1 group by day"),
            "fails r partition_filter_missing",
        ),
        (
            table(**REQUIRES),
            reader(f"select id from {M} where day > (select max(day) from {M})"),
            "unchecked r partition_filter_unsure",
        ),
        (
            table(partition_by=DAILY) | generic_test("unique", "id"),
            table(**REQUIRES),
            "fails t partition_filter_missing",
        ),
        (
            table(partition_by=DAILY)
            | reader(f"select id, day as d from {M}", "view", "v")
            | reader("select id from {{ ref('v') }} where d = '2026-01-01'", name="fine")
            | reader("select id from {{ ref('v') }}"),
            table(**REQUIRES),
            "fails r partition_filter_missing",
        ),
        (
            table(**REQUIRES) | reader(f"select id from {M} {RECENT}"),
            reader(f"select id from {M}"),
            "fails r partition_filter_missing",
        ),
    ],
    "databricks": [
        (merged(), merged(file_format="parquet"), INVALID),
        (merged(), merged(incremental_strategy="upsert"), INVALID),
        (table(), table(partition_by=["day"], liquid_clustered_by=["id"]), INVALID),
        (table(), table(cluster_by=["nope"]), ""),
        (merged(partition_by=["day"]), merged(auto_liquid_cluster=True), STUCK),
        (merged(liquid_clustered_by="id"), merged(), ""),
        (
            merged(filtered=False, matched_condition="1 = 1"),
            merged(DOUBLED, False, matched_condition="1 = 1"),
            DRIFT,
        ),
        (
            merged(matched_condition="s.status > t.status", **APPENDS),
            merged(NO_STATUS, matched_condition="s.status > t.status", **APPENDS),
            "fails m config_column",
        ),
        (merged(), merged(**MIRRORS), "drops m rows_deleted"),
        (merged(), merged(**MIRRORS, not_matched_by_source_condition="t.id > 0"), ""),
        (
            merged(filtered=False, **MIRRORS),
            made("incremental", rest="where id > 1", unique_key="id", **MIRRORS),
            "",
        ),
        (merged(filtered=False), merged(filtered=False, **OVERWRITES), "at_risk m history_rebuilt"),
        (
            merged(filtered=False),
            merged(filtered=False, incremental_strategy="replace_where"),
            "diverges m duplicate_rows",
        ),
        (
            merged(**APPENDS, merge_exclude_columns=["day"]),
            merged(NO_STATUS, **APPENDS, merge_exclude_columns=["day"]),
            REFUSED,
        ),
        (merged(**SYNCS), merged(NO_STATUS, **SYNCS, **MAPPED), REFUSED),
        (merged(cast("int"), **WIDENS), merged(**WIDENS), ""),
        (merged(**WIDENS), merged(cast("int"), **WIDENS), REFUSED),
        (merged(cast("int"), **SYNCS), merged(**SYNCS), REFUSED),
        (merged(struct("id")), merged(struct("id, amount")), REFUSED),
        (merged(), merged(RECASED), ""),
        (merged(**APPENDS), merged(RECASED, **APPENDS), REFUSED),
        (merged(**SYNCS, **MAPPED), merged(RECASED, **SYNCS, **MAPPED), "drops m dropped_column"),
        (table(**MAPPED), table("id as `an id`", **MAPPED), ""),
        (mv(), merged(), ""),
        (mv(**FAILS), mv(DOUBLED, **FAILS), STUCK),
        (
            mv(on_configuration_change="continue"),
            mv(DOUBLED, on_configuration_change="continue"),
            "diverges m query_not_deployed",
        ),
        (made("streaming_table"), made("streaming_table", DOUBLED), DRIFT),
        (
            made("streaming_table"),
            made("streaming_table", MORE) | reader(f"select customer_id from {M}"),
            "diverges m column_without_history",
        ),
        (
            made("streaming_table"),
            made("streaming_table", partition_by="day"),
            "at_risk m history_rebuilt",
        ),
        (made("streaming_table") | EXTRA, SEED, WRONG_KIND),
    ],
    "spark": [
        (EXTRA, merged(incremental_strategy="merge"), INVALID),
        (EXTRA, merged(incremental_strategy="merge", file_format="delta"), ""),
        (merged(**APPENDS), merged(NO_STATUS, **APPENDS), REFUSED),
        (merged(), merged(filtered=False), "diverges m duplicate_rows"),
    ],
    "snowflake": [
        (merged(), merged(table_format="iceberg"), STUCK),
        (table(), table(table_format="iceberg"), ""),
        (merged(), merged(incremental_strategy="delete+insert", tmp_relation_type="view"), INVALID),
        (merged(), merged(filtered=False, unique_key=None, **BATCHES), ""),
        (merged(filtered=False, **OVERWRITES), merged(MORE, False, **OVERWRITES), REFUSED),
        (merged(filtered=False, **OVERWRITES), merged(MORE, False, **OVERWRITES, **APPENDS), ""),
        (
            merged(filtered=False, **OVERWRITES),
            merged(ALL.replace("amount", "amount as n"), False, **OVERWRITES),
            "diverges m inserted_by_position",
        ),
        (merged(filtered=False, **OVERWRITES), table(), ""),
        (merged(), merged(QUOTED), REFUSED),
        (dynamic(**FAILS), dynamic(**FAILS, target_lag="2 hours"), STUCK),
        (dynamic(**FAILS, refresh_mode="FULL"), dynamic(**FAILS, refresh_mode="AUTO"), ""),
        (dynamic(), dynamic(DOUBLED, transient=True), ""),
        (dynamic(), merged(), WRONG_KIND),
        (view(), mv(), INVALID),
    ],
    "postgres": [
        (merged(), merged(AS_TEXT), REFUSED),
        (merged(AS_TEXT), merged(), OLD_TYPE),
        (merged(AS_TEXT, unique_key="amount"), merged(unique_key="amount"), REFUSED),
        (merged(AS_TEXT, **SYNCS), merged(**SYNCS), REFUSED),
        (merged(**SYNCS), merged(cast("text"), **SYNCS), ""),
        (
            merged(**SYNCS) | reader(f"select * from {M}", "view"),
            merged(NO_STATUS, **SYNCS),
            REFUSED,
        ),
        (snapshot(AS_TEXT), snapshot(), REFUSED),
        (mv(), mv(DOUBLED), "diverges m query_not_deployed"),
        (
            over("view", f"select id from {M}"),
            reader(f"select day from {M}", "materialized_view"),
            "",
        ),
        (
            over("incremental", f"select id from {M}"),
            reader(f"select id + 1 as id from {M}", "materialized_view"),
            "diverges r query_not_deployed",
        ),
        (view() | EXTRA, SEED, WRONG_KIND),
        (view(), AS_SNAPSHOT, WRONG_KIND),
        (table(), AS_SNAPSHOT, WRONG_KIND),
        (snapshot(), {"snapshot:m": None} | table(), "drops m rows_deleted"),
        (snapshot(), {"snapshot:m": None} | merged(), REFUSED),
        (
            snapshot(snapshot_meta_column_names={"dbt_valid_to": "until"}),
            snapshot(),
            "fails m config_column",
        ),
    ],
    "duckdb": [
        (EXTRA, merged(filtered=False, **BATCHES), INVALID),
        (merged(), merged(full_refresh=True), "at_risk m history_rebuilt"),
        (merged(), merged(incremental_strategy="mine"), INVALID),
        (
            merged(),
            merged(incremental_strategy="mine") | {"macro:get_incremental_mine_sql": ""},
            "unchecked m custom_materialization",
        ),
    ],
}


@pytest.mark.parametrize(
    ("adapter", "base", "edit", "expected"),
    [
        pytest.param(adapter, *case, id=f"{adapter}-{number}")
        for adapter, cases in CASES.items()
        for number, case in enumerate(cases)
    ],
)
def test_the_next_run(tmp_path, adapter, base, edit, expected):
    found = alarms(check(tmp_path, base, edit, adapter=adapter))
    assert found == set(filter(None, expected.split(", ")))
