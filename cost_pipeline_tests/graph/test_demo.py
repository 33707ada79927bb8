"""The demo, run once as a user runs it; then the commands and MCP tools on what it leaves."""

import asyncio
import json
import shlex
import shutil
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import pytest
from mcp import Client, StdioServerParameters

from cost_pipeline.checkout.compiles import compile_commit
from cost_pipeline.checkout.git import Git
from cost_pipeline.defs.graph import build_definitions
from cost_pipeline.demo.activity import UNREAD_MODEL
from cost_pipeline.demo.company import OPEN, Company
from cost_pipeline.store.database import memory_connection
from cost_pipeline.store.queries.marts import open_marts
from cost_pipeline.store.state.state_file import State
from cost_pipeline_tests.conftest import run_cli
from cost_pipeline_tests.docs.examples import blocks, command_lines, documented_commands, shell
from cost_pipeline_tests.docs.references import DOCS
from cost_pipeline_tests.stand_ins.server import StandIn

pytestmark = pytest.mark.slow

VIEW = "model.shop.int_sessions"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a user's folder")
    with StandIn() as slack:
        users_own = {
            "COST_PIPELINE_ALERTS__WEBHOOK_VARIABLE": "HOOK",
            "HOOK": slack.url,
            "DBT_TARGET": "theirs",
        }
        done = run_cli("demo", cwd=folder, env=users_own)
    assert done.returncode == 0, done.stderr
    company = Company.under(folder / ".cost-pipeline")

    def ask(*arguments):
        return json.loads(run_cli(*arguments, "--format", "json", cwd=company.folder).stdout)

    return SimpleNamespace(done=done, company=company, ask=ask, slack=slack)


def test_it_touches_nothing_of_the_users_and_ends_with_the_report(demo):
    home = demo.company.folder.parent
    assert {path.name for path in home.iterdir()} <= {"demo", "demo.lock"}
    assert not demo.slack.requests
    assert "Warning" not in demo.done.stderr
    assert f"The report: {home / 'demo/report.html'}" in demo.done.stdout
    assert "synthetic" in (home / "demo/report.html").read_text().lower()


def test_the_ledger_equals_the_simulated_bills(demo):
    bills = demo.company.folder / "bills"
    with memory_connection() as connection:
        [(billed,)] = connection.execute(
            """select (select sum(cost::decimal(18, 6)) from read_json(?))
                + (select sum(usage_quantity::decimal(18, 6) * pricing.default::decimal(4, 2))
                    from read_json(?) join read_json(?) using (sku_name))""",
            [
                str(bills / "bigquery/billing_export.jsonl.gz"),
                str(bills / "databricks/system.billing.usage.jsonl.gz"),
                str(bills / "databricks/system.billing.list_prices.jsonl.gz"),
            ],
        ).fetchall()
    with open_marts(demo.company.folder) as marts:
        [row] = marts.rows("select sum(cost) as cost from fct_costs where not is_estimate")
    assert row["cost"] == pytest.approx(billed, abs=Decimal("0.01"))


def test_the_jump_is_blamed_on_the_merge_whose_check_predicted_it(demo):
    why = demo.ask("why")
    [outcome] = [each for each in why["predictions"] if "int_sessions a view" in each["merge"]]
    steps = [step for step in why["steps"] if step["node"] != UNREAD_MODEL]
    assert len(steps) >= 4
    assert {step["commit"] for step in steps} == {outcome["commit"]}
    deployed = demo.company.merge_day + timedelta(1)
    assert {step["date"] for step in steps} <= {str(deployed), str(deployed - timedelta(1))}
    assert float(outcome["predicted"]) == pytest.approx(float(outcome["actual"]), rel=0.3)
    assert float(outcome["actual"]) > 500


def test_the_planted_savings_are_found(demo):
    savings = demo.ask("savings")["savings"]
    assert ("test_on_view", VIEW) in {(each["kind"], each["node"]) for each in savings}
    assert "job_on_all_purpose" in {each["kind"] for each in savings}
    assert any("dashboards" in each["title"] for each in savings)


def test_the_saving_that_fix_made_is_merged_and_proved_on_the_bill(demo):
    [made] = demo.ask("savings")["realized"]
    assert (made["kind"], made["subject"]) == ("unread_model", UNREAD_MODEL)
    assert float(made["monthly"]) == pytest.approx(float(made["predicted"]), rel=0.1)
    assert State(demo.company.folder).merges()[2].changed == {UNREAD_MODEL: "removed"}


def test_a_jobs_one_dear_day_is_named_with_its_team(demo):
    [spike] = demo.ask("why")["spikes"]
    assert (spike["subject"], spike["team"]) == ("job:101", "data-science")


def test_each_open_branch_has_its_verdict(demo):
    assert {check.title: check.outcome for check in State(demo.company.folder).checks()} == {
        "Rename coupon_code to promo_code": "blocked",
        "Count revenue net of refunds": "review",
        "Add each customer's country": "safe",
    }
    assert "0 added, 0 removed, 173 changed" in demo.done.stdout  # Every 23rd of 4,000 orders.


def test_every_asset_was_materialized_by_dagster(demo):
    graph = build_definitions(demo.company.settings).resolve_asset_graph()
    with dg.DagsterInstance.from_config(str(demo.company.folder / "dagster")) as instance:
        events = instance.get_latest_materialization_events(graph.materializable_asset_keys)
    assert [key for key, event in events.items() if event is None] == []
    costs = events[dg.AssetKey(["ledger", "fct_costs"])].asset_materialization.metadata
    assert "marketing" in {row.data["team"] for row in costs["by team, USD"].records}
    assert "ingest" in " ".join(row.data["workload"] for row in costs["by workload, USD"].records)
    verdict = events[dg.AssetKey(["pull_requests", "verdict"])].asset_materialization.metadata
    assert (verdict["title"].value, verdict["branch"].value) in {(b.title, b.name) for b in OPEN}


def test_a_folder_that_is_not_the_demos_is_left_alone(cli, tmp_path):
    mine = tmp_path / ".cost-pipeline/demo/notes.txt"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    assert "did not write" in cli("demo").stderr
    assert mine.exists()


@pytest.fixture(scope="module")
def answers(demo):
    """One session of a real MCP client with `cost-pipeline mcp`."""
    company = demo.company
    git, compiles = Git(company.repository.root), company.folder / "agent"
    base = company.repository.root / "target"
    head = compile_commit(git, "rename-coupon-code", ".", company.dbt, compiles).target_dir
    calls = {
        "blocked": ("check", {"base": git.resolve("main"), "head": str(head)}),
        "read": (
            "column_impact",
            {"node": "stg_orders", "column": "coupon_code", "target": str(base)},
        ),
        "cost": ("node_cost", {"node": "int_sessions", "days": 7}),
        "never built": ("node_cost", {"node": "source.shop.raw.orders"}),
        "no manifest": ("check", {"base": str(base), "head": "nowhere"}),
        "same file": ("check", {"base": str(base), "head": str(base)}),
        "no column": ("column_impact", {"node": "stg_orders", "column": "x", "target": str(base)}),
        "misspelt": ("check", {"base": str(base), "project_dir": "shop", "target": str(head)}),
        "no days": ("node_cost", {"node": "int_sessions", "days": 0}),
        "no node": ("node_cost", {"node": "int_session"}),
    }
    server = StdioServerParameters(
        command=str(Path(sys.executable).with_name("cost-pipeline")),
        args=["mcp"],
        cwd=company.folder,
    )

    async def session():
        async with Client(server) as client:
            tools = (await client.list_tools()).tools
            return {"tools": tools} | {n: await client.call_tool(*c) for n, c in calls.items()}

    return asyncio.run(session())


def test_mcp_offers_only_read_only_tools(answers):
    read_only = {tool.name: tool.annotations.read_only_hint for tool in answers["tools"]}
    names = ("check", "column_impact", "node_cost", "costs", "why", "savings")
    assert read_only == dict.fromkeys(names, True)


@pytest.mark.parametrize("call", ["blocked", "read"])
def test_mcp_names_the_reader_that_breaks(answers, call):
    report = answers[call].structured_content
    assert report["verdict"] == "blocked"
    assert "model.shop.fct_coupon_usage" in {finding["node"] for finding in report["findings"]}


def test_mcp_shows_that_a_views_tests_pay_and_that_unseen_is_not_free(answers):
    spend = answers["cost"].structured_content
    assert (spend["node"], Decimal(spend["cost"]), len(spend["tests"])) == (VIEW, 0, 6)
    assert all(Decimal(test["cost"]) > 10 for test in spend["tests"])
    assert answers["never built"].structured_content["cost"] is None


@pytest.mark.parametrize(
    "call", ["no manifest", "same file", "no column", "no node", "misspelt", "no days"]
)
def test_an_mcp_refusal_cannot_read_as_safe(answers, call):
    assert answers[call].is_error
    assert json.loads(answers[call].content[0].text)["verdict"] == "error"


def test_mcp_names_an_argument_that_it_does_not_take(answers):
    assert "no `target`" in answers["misspelt"].content[0].text


@pytest.fixture(scope="module")
def reader(demo):
    """Someone who follows the docs in a copy of the sample company."""
    company, root = demo.company, demo.company.repository.root
    home = shutil.copytree(company.folder, company.folder.with_name("reader"), symlinks=True)
    root = home / root.name
    shutil.copytree(home / "bills", root / "exports")
    shutil.copy(home / "usage.json", root)
    compiled = compile_commit(
        Git(company.repository.root), "main", ".", company.dbt, company.folder / "compiles"
    )
    for folder in ("target", "prod-target", "path/to/another/target"):
        shutil.copytree(
            compiled.target_dir, root / folder, dirs_exist_ok=True, copy_function=shutil.copy
        )
    settings = (home / "cost-pipeline.yml").read_text().replace(str(company.folder), str(home))
    (home / "cost-pipeline.yml").write_text(settings)
    git = Git(root)
    git.run("update-ref", "refs/remotes/origin/release", "main")
    git.run("remote", "add", "origin", "https://github.com/example/shop.git")
    variables = {"COST_PIPELINE_CONFIG": str(home / "cost-pipeline.yml")}
    names = {"orders": "fct_orders", "four_hourly": "commerce", "report.json": home / "report.json"}

    def run(arguments):
        return run_cli(*(names.get(word, word) for word in arguments), cwd=root, env=variables)

    return run


@pytest.mark.parametrize(
    "arguments", [a for a in documented_commands() if a[0] != "demo"], ids=" ".join
)
def test_a_command_from_the_docs_runs(reader, arguments):
    done = reader(arguments)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_query_from_the_docs_reads_the_exported_marts(demo, tmp_path, monkeypatch):
    assert run_cli("export", tmp_path / "marts", cwd=demo.company.folder).returncode == 0
    monkeypatch.chdir(tmp_path)
    [line] = (line for line in command_lines() if line.startswith("duckdb -c"))
    with memory_connection() as connection:
        assert VIEW in dict(connection.execute(shlex.split(line)[-1]).fetchall())


def test_the_change_that_the_docs_try_gets_its_baseline(demo):
    [script] = (block for block in blocks(DOCS / "start.md", "sh") if "git merge" in block)
    shell(script, demo.company.folder.parents[1])
    done = run_cli("run", cwd=demo.company.folder)
    assert done.returncode == 0, done.stderr
    assert State(demo.company.folder).merges()[-1].changed == {
        "model.shop.dim_customers": "modified"
    }


def test_a_visitors_commits_outlive_the_next_demo(tmp_path):
    company = Company.under(tmp_path)
    company.repository.create("", datetime.now(UTC))
    (company.folder / "ready").write_text(company.repository.fingerprint())
    assert company.set_aside_edits() is None
    Git(company.repository.root).run("commit", "--allow-empty", "-m", "Mine")
    assert Git(company.set_aside_edits()).run("log", "-1", "--format=%s") == "Mine"
