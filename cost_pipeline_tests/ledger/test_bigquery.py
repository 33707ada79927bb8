"""Slots, storage and owners on BigQuery. Each day tells one story, in synthetic rows."""

from datetime import datetime, timedelta

import pytest

from cost_pipeline.settings import Settings
from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline.store.queries.usage import summarise_usage
from cost_pipeline.workflows.import_files import import_files
from cost_pipeline_tests.ledger.rows import bill, comment, job, node, project, write

PAYG = "BigQuery Enterprise Edition for US (multi-region)"
COMMITTED = "BigQuery Enterprise Edition 1 Year for US (multi-region)"
ATTRIBUTION = "Analysis Slots Attribution"
GIB = 2**30
VIEWS = [
    node(f"model.shop.{name}", "data", config={"materialized": "materialized_view"})
    for name in ("mv", "rollup")
]


def labels(**values):
    return [{"key": key.replace("_", "-"), "value": value} for key, value in values.items()]


def on_slots(name, start, seconds, slots, reservation="main", admin="admin"):
    began = datetime.fromisoformat(start)
    return job(
        name,
        str(began + timedelta(seconds=seconds)),
        creation_time=f"{began} UTC",
        total_slot_ms=seconds * slots * 1000,
        reservation_id=f"{admin}:US.{reservation}",
        edition="ENTERPRISE",
    )


def slots(start, hours, sku=PAYG, price=0.06, project="admin", **more):
    return bill(start, round(hours * price, 6), hours, sku=sku, project=project, **more)


def all_day(day, hours, **more):
    midnight = datetime.fromisoformat(f"2026-02-{day:02} 08:00")
    return [slots(str(midnight + timedelta(hours=hour)), hours, **more) for hour in range(24)]


def used(start, hours, **more):
    return bill(start, 0, hours, sku=ATTRIBUTION, **more)


def minute(start, reservation, baseline, scaled_hours=0, **more):
    return {
        "region": "US",
        "reservation_id": f"admin:US.{reservation}",
        "period_start": f"{start}:00 UTC",
        "slots_assigned": baseline,
        "period_autoscale_slot_seconds": scaled_hours * 3600,
    } | more


def storage(dataset, sku, cost, gib_months, **more):
    usage = {"amount_in_pricing_units": gib_months, "pricing_unit": "gibibyte month"}
    line = bill("2026-02-14 20:00", cost, sku=sku, resource={"name": dataset}, **more)
    return line | {"usage": usage}


def table(dataset, *, deleted=False, created="2026-01-01"):
    return {
        "snapshot_date": "2026-02-14", "region": "US", "project_id": "data",
        "table_schema": dataset, "table_name": "t", "deleted": deleted, "creation_time": created,
        "active_logical_bytes": 1000 * GIB, "long_term_logical_bytes": 0,
        "active_physical_bytes": 100 * GIB, "long_term_physical_bytes": 0,
        "fail_safe_physical_bytes": 50 * GIB,
    }  # fmt: skip


def hashed(value):
    return {"query_hashes": {"normalized_literals": value}}


JOBS = [
    # 2 February: no baseline and no timeline. Each job takes 20 seconds of 600 slots.
    on_slots("short", "2026-02-02 10:00", 20, 600),
    on_slots("twin", "2026-02-02 15:00", 20, 600),
    on_slots("beside the twin", "2026-02-02 15:00", 20, 600),
    # 4 February: 100 committed slots, and 60 slot hours on top for one busy hour.
    on_slots("quiet", "2026-02-04 10:00", 3600, 40),
    on_slots("busy", "2026-02-04 15:00", 3600, 150),
    # 6 February: one reservation has the baseline, and its neighbour autoscales.
    on_slots("on the baseline", "2026-02-06 10:00", 1800, 100, "steady"),
    on_slots("on the autoscaler", "2026-02-06 10:00", 1800, 40, "elastic"),
    # 8 February: a project that we do not read uses three quarters of the autoscaled slots.
    on_slots("one of two tenants", "2026-02-08 10:00", 3600, 40),
    # Over the Pacific midnight between 10 and 11 February.
    on_slots("overnight", "2026-02-11 07:30", 3600, 110),
    # 16 February: in one hour, one job fits the baseline and a later one makes it scale.
    on_slots("within the baseline", "2026-02-16 10:00", 1800, 100, "steady"),
    on_slots("the burst", "2026-02-16 10:40", 60, 700, "steady"),
    # 18 February: never quiet, and no timeline. On another day the timeline shows no baseline.
    on_slots("around the clock", "2026-02-18 08:00", 24 * 3600 - 1, 40, admin="busy"),
    # 14 February, on demand.
    job("pattern", "2026-02-14 20:00", query_info=hashed("abc")),
    job(
        "labelled",
        "2026-02-14 20:00",
        query_info=hashed("def"),
        labels={"team": "Ads", "airflow-dag": "nightly"},
    ),
    job("one partition", "2026-02-14 20:00", 0, job_type="COPY")
    | {"destination_table": "data.raw.events$20260214"},
    job("hidden", "2026-02-14 20:00", None),
    job("contribution", "2026-02-14 20:00", 0.02, statement_type="CREATE_MODEL")
    | {"ml_statistics": {"model_type": "CONTRIBUTION_ANALYSIS"}},
    job(
        "materialized_view_refresh_1",
        "2026-02-14 20:00",
        query="CALL BQ.REFRESH_MATERIALIZED_VIEW('data.marts.mv')",
    ),
    job("fusion", "2026-02-14 20:00", labels={"app": "_dbt_", "node_id": "_model_shop_mv_"}),
    # 22 February, with no bill: dbt's run is free, and the refresh is a script.
    job("dbt's run", "2026-02-22 20:00", 0, query=comment("model.shop.rollup")),
    job("dbt's next run", "2026-02-22 21:00", 0, query=comment("model.shop.rollup")),
    job("materialized_view_refresh_2", "2026-02-22 20:00", 3, statement_type="SCRIPT")
    | {"query": "CALL BQ.REFRESH_MATERIALIZED_VIEW('data.marts.rollup')"},
    job("its child", "2026-02-22 20:00", 3, parent_job_id="materialized_view_refresh_2"),
    # 24 February: a refresh that names no view.
    job("dbt's last run", "2026-02-24 20:00", 0, query=comment("model.shop.mv")),
    job("materialized_view_refresh_3", "2026-02-24 20:00", query=None),
]
LABELLED = {"id": "data", "labels": labels(team="platform")}
BILLS = [
    slots("2026-02-02 10:00", 10),
    slots("2026-02-02 15:00", 20),
    slots("2026-02-02 12:00", 50, labels=labels(goog_bq_feature_type="BQ_STUDIO_NOTEBOOK")),
    *all_day(4, 100, sku=COMMITTED, price=0.048),
    slots("2026-02-04 15:00", 60),
    used("2026-02-04 10:00", 190),
    *all_day(6, 100),
    slots("2026-02-06 10:00", 25),
    used("2026-02-06 10:00", 70),
    slots("2026-02-08 10:00", 180),
    used("2026-02-08 10:00", 40),
    used("2026-02-08 10:00", 120, project="tenant"),
    slots("2026-02-11 07:00", 75),
    slots("2026-02-11 08:00", 75),
    *all_day(16, 100),
    slots("2026-02-16 10:00", 10),
    used("2026-02-16 10:00", 50 + 700 / 60),
    *all_day(18, 60, project="busy"),
    bill("2026-02-14 20:00", 31.25, 5) | {"project": LABELLED},
    bill("2026-02-14 20:00", 12.5, 2, resource={"name": "hidden"}) | {"project": LABELLED},
    storage("packed", "Active Physical Storage (US)", 3, 100, labels=labels(team="finance"))
    | {"project": LABELLED},
    storage("plain", "Active Logical Storage", 2, 100) | {"project": LABELLED},
    storage("plain", "Streaming Insert", 1, 0) | {"project": LABELLED},
]
OPTION = {"snapshot_date": "2026-02-14", "region": "US", "catalog_name": "data"}


@pytest.fixture(scope="module")
def marts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bigquery")
    files = write(
        folder,
        jobs=JOBS,
        bills=BILLS,
        timeline=[
            minute("2026-02-06 10:00", "steady", 100, labels=labels(team="logistics")),
            minute("2026-02-06 10:00", "elastic", 0, 25),
            minute("2026-02-16 10:40", "steady", 100, 10, labels=labels(team="logistics")),
            minute("2026-02-20 10:00", "main", 0, reservation_id="busy:US.main"),
        ],
        tables=[
            *map(table, ("packed", "plain")),
            *(table("plain", deleted=True, created=f"2025-0{month}-01") for month in (1, 2)),
        ],
        options=[
            OPTION
            | {"schema_name": "plain", "option_name": "labels"}
            | {"option_value": '[STRUCT("env", "prod"), STRUCT("team", "sales")]'}
        ],
        shop=project("shop", *VIEWS, adapter="bigquery"),
    )
    import_files(files, Settings(home=folder / "home"))
    with open_marts(folder / "home") as marts:
        yield marts


@pytest.fixture
def ask(marts):
    return lambda sql: [
        tuple(round(value, 4) if isinstance(value, float) else value for value in row.values())
        for row in marts.rows(sql)
    ]


@pytest.mark.parametrize(
    ("name", "cost", "prepaid"),
    [
        ("short", 0.6, 0),  # All of the autoscaler's minute, not only its 20 seconds.
        ("twin", 0.6, 0),
        ("quiet", 40 * 0.048, 40 * 0.048),
        ("busy", 60 * 0.06 + 90 * 0.048, 90 * 0.048),
        ("on the baseline", 3, 3),
        ("on the autoscaler", 1.5, 0),
        ("one of two tenants", 45 * 0.06, 0),
        ("overnight", 9, 0),
        ("within the baseline", 3, 3),
        ("the burst", 0.7, 0.1),
        ("around the clock", 24 * 60 * 0.06, 0),
        ("hidden", 12.5, 0),
        ("contribution", 6.25, 0),
    ],
)
def test_what_a_job_costs_and_how_much_of_that_is_prepaid(ask, name, cost, prepaid):
    sql = "select sum(cost::double) as cost, sum(prepaid_cost::double) from fct_statement_costs"
    assert ask(f"{sql} where statement_id = '{name}'") == [pytest.approx((cost, prepaid))]


def test_only_a_baseline_or_a_commitment_is_idle(ask):
    assert ask(
        """select day(day), workload, team, sum(cost::double) from fct_costs
        where basis = 'idle' and cost > 0.001 group by all order by all"""
    ) == [
        (4, "reservation:admin:US.main", None, pytest.approx((2400 - 130) * 0.048)),
        (6, "reservation:admin:US.steady", "logistics", pytest.approx((2400 - 50) * 0.06)),
        (16, "reservation:admin:US.steady", "logistics", pytest.approx((2400 - 50) * 0.06 - 0.1)),
    ]


def test_nothing_is_left_over_but_another_tenants_slots(ask):
    assert ask(
        """select day(day), sum(cost::double) as cost from fct_costs
        where basis = 'unattributed' and product in ('reservation', 'analysis')
        group by all having abs(sum(cost)) > 0.001"""
    ) == [(8, pytest.approx(135 * 0.06))]


def test_each_sku_adds_up_to_its_own_lines(ask):
    billed = {}
    for line in BILLS:
        sku = line["sku"]["description"]
        billed[sku] = billed.get(sku, 0) + line["cost"]
    found = dict(
        ask("select sku, sum(cost::double) from fct_costs where not is_estimate group by all")
    )
    assert {sku: found.get(sku, 0) for sku in billed} == pytest.approx(billed)


def test_idle_slots_have_only_their_own_list_cost(ask):
    [(cost, at_list)] = ask(
        "select sum(cost::double) as a, sum(list_cost::double) from fct_costs where basis = 'idle'"
    )
    assert at_list == pytest.approx(cost)


def test_each_spender_has_a_workload_and_the_nearest_team(ask):
    assert ask(
        """select workload, team, sum(cost::double) from fct_costs
        where day = '2026-02-14' or product = 'other' group by all
        having sum(cost) > 0.001 order by all"""
    ) == [
        ("dataset:data.packed", "finance", 3),
        ("dataset:data.plain", "sales", 3),
        ("feature:admin.bq_studio_notebook", None, 3),
        ("model.shop.mv", "platform", 12.5),
        ("query:abc", "platform", 6.25),
        ("query:def", "ads", 6.25),
        ("user:ana@example.com", "platform", 18.75),
    ]
    assert ask("select name from dim_workloads where workload = 'query:def'") == [
        ("Airflow DAG nightly",)
    ]


def test_a_views_refreshes_count_in_its_price_beside_dbts_free_runs(marts):
    used = summarise_usage(marts).projects["shop"]["model.shop.rollup"]
    assert used.builds * used.cost == 3 * 6.25


def test_a_refresh_that_names_no_view_leaves_that_days_views_incomplete(ask):
    incomplete = "select distinct day(day), node from fct_costs where is_incomplete"
    assert ask(incomplete) == [(24, "model.shop.mv")]


def test_a_write_to_one_partition_is_a_write_to_its_table(ask):
    assert ask("select relation, workload from fct_writes where contains(relation, 'events')") == [
        ("data.raw.events", "table:data.raw.events")
    ]


def test_a_table_is_priced_under_its_datasets_model_at_the_bills_rate(ask):
    assert ask(
        "select relation, monthly_cost::double, is_streamed from fct_table_storage order by all"
    ) == [("data.packed.t", 150 * 0.03, False), ("data.plain.t", 1000 * 0.02, True)]


def test_deleted_tables_count_under_physical_billing_alone(ask):
    assert ask(
        """select logical_cost::double, physical_cost::double from dim_bigquery_datasets
        where dataset = 'plain'"""
    ) == [(20, 3 * 150 * 0.03)]
