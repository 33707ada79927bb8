"""One seeded company gets the same prices and savings, however its history happens to be told."""

import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from cost_pipeline.settings import Settings
from cost_pipeline.settings.cost_policy import CostPolicy
from cost_pipeline.settings.policy import Policy
from cost_pipeline.workflows.import_files import import_files
from cost_pipeline.workflows.insights.savings import find_savings
from cost_pipeline.workflows.pricing.usage import build_usage
from cost_pipeline_tests.ledger import rows

pytestmark = pytest.mark.slow

SEED, DAYS, FIRST = 13, 35, datetime.fromisoformat("2026-04-01")
MODELS = [f"m{number}" for number in range(6)]
RUNNERS = {
    "prod": ("deployer@data.iam.gserviceaccount.com", "marts"),
    "ci": ("deployer@data.iam.gserviceaccount.com", "dbt_cloud_pr_7_1"),
    "dev": ("ana@example.com", "dbt_ana"),
}


@dataclass(frozen=True)
class Telling:
    currency: str = "USD"
    per_usd: int = 1
    has_targets: bool = True
    has_text: bool = True
    production_targets: tuple[str, ...] = ()


@dataclass(frozen=True)
class Build:
    run: str
    target: str
    model: str
    at: datetime
    size: int

    def text(self, telling, **more):
        target = self.target if telling.has_targets else "default"
        stamp = rows.comment(f"model.shop.{self.model}", target_name=target, **more)
        return stamp if telling.has_text else "<REDACTED>"


def builds():
    """Production runs twice a day. CI and a developer run more often, on little data."""
    rng = random.Random(SEED)
    sizes = {model: rng.randrange(3, 9) for model in MODELS}
    for day in range(DAYS):
        targets = ["prod", "prod", *rng.choices(["ci", "dev"], k=rng.randrange(2, 6))]
        for hour, target in enumerate(rng.sample(targets, len(targets)), 10):
            for place, model in enumerate(MODELS if target == "prod" else rng.sample(MODELS, 3)):
                at = FIRST + timedelta(days=day, hours=hour, minutes=9 * place)
                yield Build(
                    f"{day}-{hour}", target, model, at, sizes[model] if target == "prod" else 1
                )


def manifest(adapter):
    """Nothing reads the last two models, so there is something to save."""
    nodes = (rows.node(f"model.shop.{model}", "data") for model in MODELS)
    return rows.project("shop", *nodes, adapter=adapter)


def on_bigquery(telling):
    jobs, bills = [], []
    for build in builds():
        user, schema = RUNNERS[build.target]
        jobs.append(
            rows.job(
                f"{build.run}-{build.model}",
                str(build.at),
                build.size,
                query=build.text(telling),
                labels={"dbt_invocation_id": build.run},
                user_email=user,
                destination_table=rows.table(f"data.{schema}.{build.model}"),
                referenced_tables=[rows.table("data.raw.events")],
            )
        )
        money = {"currency": telling.currency, "currency_conversion_rate": telling.per_usd}
        bills.append(
            rows.bill(str(build.at), 6.25 * build.size * telling.per_usd, build.size, **money)
        )
    read = [rows.table(f"data.marts.{model}") for model in MODELS[:-2]]
    days = (FIRST + timedelta(days=day, hours=20) for day in range(DAYS))
    jobs += [rows.job(f"read-{at}", str(at), 0, referenced_tables=read) for at in days]
    return {"jobs": jobs, "bills": bills, "manifest": manifest("bigquery")}


def on_databricks(telling):
    statements, lineage, hours = [], [], set()
    for build in builds():
        name, (user, schema) = f"{build.run}-{build.model}", RUNNERS[build.target]
        statements.append(
            rows.statement(
                name,
                str(build.at),
                build.size,
                text=build.text(telling, invocation_id=build.run),
                executed_by=user if build.target == "dev" else "5c1d-deployer",
                query_tags={"@@dbt_model_name": build.model, "@@dbt_materialized": "table"},
            )
        )
        lineage.append(
            {"record_id": name, "statement_id": name, "workspace_id": "1", "entity_type": None}
            | {"event_time": f"{build.at}Z", "source_table_full_name": "data.raw.events"}
            | {"target_table_full_name": f"data.{schema}.{build.model}"}
        )
        hours.add(build.at.replace(minute=0))
    up = [(hour + timedelta(minutes=59 * stop), 1 - stop) for hour in hours for stop in (0, 1)]
    return {
        "statements": statements,
        "lineage": lineage,
        "usage": [rows.usage(str(hour), 59) for hour in hours],
        "events": [rows.event(str(at), clusters) for at, clusters in up],
        "prices": [rows.price(1)],
        "manifest": manifest("databricks"),
    }


def figures(folder, company, telling):
    cost = CostPolicy(production_targets=telling.production_targets)
    settings = Settings(home=folder / "home", check=Policy(cost=cost))
    import_files(rows.write(folder, **company(telling)), settings)
    prices = {
        node: (used.runs_per_month, round(used.cost, 4))
        for node, used in build_usage(settings).projects["shop"].items()
    }
    savings = {
        (saving.kind, saving.subject): saving.monthly / telling.per_usd
        for saving in find_savings(settings).savings
        if saving.monthly
    }
    return prices, savings


@pytest.mark.parametrize(
    ("company", "restatements"),
    [
        (on_bigquery, [Telling("JPY", 150, has_targets=False), Telling("EUR", 2, has_text=False)]),
        (
            on_databricks,
            [Telling(has_targets=False), Telling(has_text=False, production_targets=("prod",))],
        ),
    ],
)
def test_prices_and_savings_do_not_depend_on_the_telling(tmp_path, company, restatements):
    prices, savings = figures(tmp_path / "plain", company, Telling())
    unit = Decimal("6.25") if company is on_bigquery else 1
    production = (build for build in builds() if build.target == "prod")
    assert prices == {f"model.shop.{build.model}": (60, build.size * unit) for build in production}
    assert savings
    for number, telling in enumerate(restatements):
        restated = figures(tmp_path / str(number), company, telling)
        assert restated == (prices, pytest.approx(savings, abs=Decimal("0.01"))), telling
