"""The usage file, from synthetic bills through the real ledger to a check with no store."""

import json
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from cost_pipeline.demo.bills.bigquery import write_bigquery
from cost_pipeline.demo.bills.workload import Routine, Task, simulate
from cost_pipeline.errors import InputError
from cost_pipeline.manifest.project import Relation
from cost_pipeline.settings import Settings
from cost_pipeline.workflows.import_files import import_files
from cost_pipeline.workflows.pricing.usage import (
    USAGE_FILE,
    decode_usage,
    load_usage,
    publish_usage,
)
from cost_pipeline_tests.pricing.shop import SHOP, changed, write_manifest

pytestmark = pytest.mark.slow

EXPORT = Relation("p", "prod", "orders_export")
MERGED = date(2026, 2, 20)


def builds(name, gib):
    return (Task(gib, 10, f"model.shop.{name}", "table"),)


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder, now = tmp_path_factory.mktemp("usage"), datetime(2026, 3, 1, 7, tzinfo=UTC)
    twice_a_day = Routine("job", "dbt@example.com", (12, 18), builds("orders_export", 1024))
    routines = [
        twice_a_day,
        replace(twice_a_day, name="ci", target="pr_ci", tasks=builds("orders_export", 1)),
        replace(twice_a_day, name="old", until=MERGED, tasks=builds("revenue", 128)),
        replace(twice_a_day, name="new", since=MERGED, tasks=builds("revenue", 512)),
        replace(twice_a_day, name="young", since=MERGED, tasks=builds("top_users", 1)),
        Routine("bi", "ana@example.com", (15,), (Task(1, 1, reads=(EXPORT,)),), client="person"),
    ]
    (folder / "bills").mkdir()
    write_bigquery(
        folder / "bills", simulate(routines, date(2026, 1, 10), now, seed=1), "p", now, 1
    )
    settings = Settings(home=folder / "home")
    import_files([folder / "bills"], settings)
    return settings


def test_production_builds_give_frequency_and_recent_cost(settings):
    usage = load_usage(settings)
    assert (usage.days, usage.last_day) == (28, date(2026, 2, 28))
    export, revenue, young = (
        usage.node("shop", f"model.shop.{n}") for n in ("orders_export", "revenue", "top_users")
    )
    assert export.runs_per_month == young.runs_per_month == 60
    assert export.cost == pytest.approx(Decimal("6.25"), rel=Decimal("0.1"))
    assert revenue.cost == pytest.approx(export.cost / 2, rel=Decimal("0.1"))


def test_the_file_names_outside_readers_but_no_person(settings):
    usage = publish_usage(settings)
    content = (settings.home / USAGE_FILE).read_bytes()
    assert decode_usage(content, "it") == usage
    assert [(reader.queries, reader.columns) for reader in usage.readers(EXPORT)] == [(28, None)]
    assert b"example.com" not in content


def test_a_check_needs_only_the_file(settings, cli, tmp_path):
    publish_usage(settings)
    base = write_manifest(tmp_path / "base", SHOP)
    head = write_manifest(tmp_path / "head", changed({"orders_export": None}))
    usage = settings.home / USAGE_FILE
    done = cli("check", "--base", base, "--head", head, "--usage", usage, "--format", "json")
    assert float(json.loads(done.stdout)["cost"]["monthly_delta"]) == pytest.approx(-375, rel=0.1)


def test_a_file_that_powershell_saved_again_opens():
    text = Path(__file__).with_name("usage-format-1.json").read_text()
    assert decode_usage(text.encode("utf-16"), "it") == decode_usage(text.encode(), "it")


def test_a_file_of_the_first_format_opens():
    usage = load_usage(Settings(), Path(__file__).with_name("usage-format-1.json"))
    assert usage.node("shop", "model.shop.orders").runs_per_month == 60
    assert usage.readers(Relation("P", "prod", "orders"))[0].columns == ("total",)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'{"format": 99}', "newer release"),
        (b'{"nodes": {}}', "not a usage file"),
        (b"{", "not a usage file"),
    ],
)
def test_another_file_is_refused(content, words):
    with pytest.raises(InputError, match=words):
        decode_usage(content, "usage.json")
