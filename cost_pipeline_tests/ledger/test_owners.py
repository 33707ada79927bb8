"""Whose each dollar is, and which builds are production's, through the real import and dbt."""

import csv
import json
import shutil
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

import duckdb
import pytest

from cost_pipeline.errors import InputError, StoreError
from cost_pipeline.settings import Settings, load_settings
from cost_pipeline.settings.stages import is_production_target
from cost_pipeline.settings.teams import SpreadRule, TeamRule
from cost_pipeline.store.ledger.ledger_file import Ledger
from cost_pipeline.store.queries.costs import read_costs
from cost_pipeline.store.queries.focus import export_focus
from cost_pipeline.store.queries.marts import is_whole, open_marts, read_index
from cost_pipeline.store.queries.teams import read_team_gaps
from cost_pipeline.workflows.import_files import import_files
from cost_pipeline_tests.conftest import run_cli
from cost_pipeline_tests.ledger.history import snapshot
from cost_pipeline_tests.ledger.rows import bill, comment, job, node, project, table, write

pytestmark = pytest.mark.slow

SETTINGS = """
report:
  non_production_targets: ["scratch-*"]
  team_labels: [squad]
  teams:
    - {name: Finance, paths: [models/finance/]}
    - {name: before, principals: ["mover@*"], until: 2026-03-02}
    - {name: after, principals: ["MOVER@*"], since: 2026-03-03}
    - {name: centre, labels: ["cost_center=4[0-9]"]}
    - {name: nobody, jobs: [no_such_job]}
    - {name: lab, projects: ["lab-*"]}
    - {name: bi, clients: [Looker]}
    - {name: tagged, tags: [revenue]}
    - {name: named, nodes: [by_name]}
  spread:
    - {cost: "team:Common", shares: {a: 1, b: 1, c: 1}}
    - {cost: no_team}
"""
DEPLOYER, ROBOT = "deployer@data.iam.gserviceaccount.com", "robot@data.iam.gserviceaccount.com"
ANA = "ana@example.com"

SHOP = [
    node("model.shop.in_folder", original_file_path="models/finance/a.sql", group="Growth"),
    node("model.shop.near_folder", original_file_path="models/finance_old/a.sql"),
    node("model.shop.grouped", group="Growth", tags=["team:other"]),
    node("test.shop.of_grouped.1", depends_on={"nodes": ["model.shop.grouped"]}),
    node("test.shop.of_folder.1", attached_node="model.shop.in_folder"),
    node("model.shop.team_tag", tags=["daily", "Team:Ops"]),
    node("model.shop.owned", config={"meta": {"owner": "Olga"}}),
    node("model.shop.dbt_tag", tags=["revenue"]),
    node("model.shop.by_name"),
    node("model.shop.python", original_file_path="models/python.py"),
]


def of(unique_id, **labels):
    return {"query": comment(unique_id), "labels": labels, "user_email": DEPLOYER}


TEAMS = {
    "a rule beats the group": (of("model.shop.in_folder"), "finance"),
    "a folder is not a prefix": (of("model.shop.near_folder"), None),
    "the group beats tags": (of("model.shop.grouped", team="ads"), "growth"),
    "a test follows its parent": (of("test.shop.of_grouped.1"), "growth"),
    "a test follows a rule on its model": (of("test.shop.of_folder.1"), "finance"),
    "a dbt tag names the team": (of("model.shop.team_tag"), "ops"),
    "a label beats the owner": (of("model.shop.owned", team="ads"), "ads"),
    "the owner comes last": (of("model.shop.owned"), "olga"),
    "a rule on a dbt tag": (of("model.shop.dbt_tag"), "tagged"),
    "a rule on a name": (of("model.shop.by_name"), "named"),
    "a label in any case": ({"labels": {"Team": "Ads"}, "project_id": "labelled"}, "ads"),
    "the project's label": ({"project_id": "labelled"}, "core"),
    "another key names the team": ({"labels": {"squad": "blue"}}, "blue"),
    "a rule on a label": ({"labels": {"cost_center": "42", "team": "ads"}}, "centre"),
    "outside a class of characters": ({"labels": {"cost_center": "4x"}}, None),
    "a rule on a project": ({"project_id": "lab-1"}, "lab"),
    "a rule on a client": ({"labels": {"looker-context-user_id": "1"}}, "bi"),
    "a rule until its last day": ({"user_email": "mover@example.com"}, "before"),
    "a name that is a formula": ({"labels": {"team": "=sum(1)"}}, "=sum(1)"),
    "common": ({"labels": {"team": "common"}}, "common"),
}


@dataclass
class Run:
    """One invocation of dbt, which builds `orders` into `schema` if it has one, and tests it."""

    stage: str
    user: str = DEPLOYER
    schema: str | None = None
    target: str = "default"


STAGES = {
    "every_target_default": [
        Run("production", schema="marts"),
        Run("ci", schema="dbt_cloud_pr_1_2"),
        Run("dev", ANA, "dbt_ana"),
    ],
    "runs_that_only_test": [
        Run("production", schema="marts"),
        Run("ci", schema="pr_7"),
        Run("production"),
        Run("dev", ANA),
        Run("ci", target="PR-12"),
        Run("production", ROBOT, target="prod_test_runs"),
    ],
    "what_is_written_beats_the_name": [
        Run("production", schema="marts", target="dev"),
        Run("ci", ROBOT, "elsewhere", target="prod"),
    ],
    "a_person_deploys": [Run("production", ANA, "marts"), Run("ci", ROBOT, "build_17")],
    "only_ci_is_seen": [Run("ci", schema="dbt_cloud_pr_1_2"), Run("dev", ANA, "dbt_ana")],
    "a_manifest_from_a_laptop": [
        Run("dev", ANA, "marts", target="dev"),
        Run("production", schema="analytics", target="prod"),
    ],
    "nothing_is_written": [
        Run("production", target="pricing"),
        Run("dev", target="dev_eu"),
        Run("dev", target="scratch-1"),
        Run("dev", ANA),
    ],
    "the_settings_exclude_a_target": [Run("dev", schema="marts", target="scratch-2")],
}


def jobs_of(name, number, run, at="2026-03-04 12:00"):
    both = {"labels": {"dbt_invocation_id": f"{name}-{number}"}, "user_email": run.user}
    model, test = (
        comment(f"{kind}.{name}.orders", target_name=run.target) for kind in ("model", "test")
    )
    if run.schema:
        written = table(f"{name}.{run.schema}.orders__dbt_tmp")
        yield job(f"{name}-{number}-model", at, query=model, destination_table=written, **both)
    yield job(f"{name}-{number}-test", at, query=test, **both)


NO_COMMENT = {
    "production": ("quiet.marts.silent", True, "model.quiet.silent"),
    "dev": ("quiet.dbt_ana.silent", True, "model.quiet.silent"),
    "a person edits the table": ("quiet.marts.silent", False, None),
    "an unknown table": ("quiet.marts.other", True, None),
}


def files():
    jobs = [job(name, "2026-03-02 20:00", **more) for name, (more, _) in TEAMS.items()]
    jobs.append(job("moved", "2026-03-03 20:00", user_email="mover@example.com"))
    jobs.append(job("python", "2026-03-05 20:00", **of("model.shop.python")))
    for name, runs in STAGES.items():
        jobs += [row for number, run in enumerate(runs) for row in jobs_of(name, number, run)]
    for name, (written, is_dbts, _) in NO_COMMENT.items():
        labels = {"dbt_invocation_id": name} if is_dbts else {}
        jobs.append(
            job(name, "2026-03-05 20:00", 9, labels=labels, destination_table=table(written))
        )
    labelled = {"id": "labelled", "labels": [{"key": "team", "value": "core"}]}
    late = {"invoice": {"month": "202604"}, "export_time": "2026-04-03 00:00"}
    bills = [
        bill("2026-03-02 20:00", 17, 17),
        bill("2026-03-02 20:00", 1, 1, project="lab-1"),
        bill("2026-03-02 20:00", 2, 2) | {"project": labelled},
        bill("2026-03-06 20:00", -3, -1, sku="Active Logical Storage", **late),
        bill("2026-03-08 20:00", 40, 4, project="unseen"),
        bill("2026-03-12 20:00", 1, 50, sku="Active Logical Storage"),
    ]
    projects = {
        name: project(name, node(f"model.{name}.orders", name), node(f"test.{name}.orders"))
        for name in STAGES
    }
    quiet = project("quiet", node("model.quiet.silent", "quiet"))
    return {
        "jobs": jobs,
        "bills": bills,
        "shop": project("shop", *SHOP),
        "quiet": quiet,
        **projects,
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("owners")
    write(folder / "exports", **files())
    (folder / "cost-pipeline.yml").write_text(SETTINGS)
    done = run_cli("import", "exports", cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def marts(folder):
    with open_marts(folder / ".cost-pipeline") as marts:
        yield marts


@pytest.fixture(scope="module")
def statements(marts):
    return {row["statement_id"]: row for row in marts.rows("from fct_statement_costs")}


@pytest.mark.parametrize("case", TEAMS)
def test_the_team_of_a_statement(statements, case):
    assert statements[case]["team"] == TEAMS[case][1]


def test_a_dated_rule_moves_spend_from_its_first_day(statements):
    assert (statements["moved"]["team"], statements["moved"]["team_rule"]) == ("after", 3)


@pytest.mark.parametrize("case", STAGES)
def test_the_stage_of_each_run(statements, case):
    for number, run in enumerate(STAGES[case]):
        stages = {
            row["stage"] for id, row in statements.items() if id.startswith(f"{case}-{number}")
        }
        assert stages == {run.stage}, run


@pytest.mark.parametrize("case", NO_COMMENT)
def test_with_no_comment_a_node_is_found_by_the_table_that_dbt_wrote(statements, case):
    assert statements[case]["node"] == NO_COMMENT[case][2]
    assert statements[case]["stage"] == case or case not in ("production", "dev")


def test_dbts_spend_with_no_node_and_untraced_work_are_named(marts):
    day = date(2026, 3, 5)
    costs = read_costs(marts, "node", day, day)
    said = " ".join(notice.message for notice in costs.notices)
    assert "$56.25 looks like dbt's and has no node" in said
    assert "The cost of model.shop.python is incomplete" in said
    assert [row.key for row in costs.rows if row.incomplete] == ["model.shop.python"]
    assert marts.rows("select cost from fct_builds where is_incomplete") == [{"cost": None}]


def test_shared_cost_is_spread_beside_the_direct_figure_to_the_last_digit(marts):
    day = date(2026, 3, 2)
    costs = read_costs(marts, "team", day, day)
    rows = {row.key: (row.cost, row.cost_after_spread) for row in costs.rows}
    assert sum(after for _, after in rows.values()) == costs.total == 20
    assert (rows["common"], rows[None]) == ((1, 0), (2, 0))
    assert sorted(rows[team][1] for team in "abc") == [
        *[Decimal("0.333333")] * 2,
        Decimal("0.333334"),
    ]
    # The 2 with no team go by use: ads has 2 of the 17 that are not themselves spread.
    assert rows["ads"] == (2, pytest.approx(2 + Decimal(2 * 2) / 17, abs=Decimal("1e-5")))


def test_an_idle_rule_is_reported_and_rules_are_suggested_for_spend_with_no_team(marts, folder):
    rules = load_settings(folder / "cost-pipeline.yml").report.teams
    gaps = read_team_gaps(marts, rules, date(2026, 3, 2), date(2026, 3, 2), "USD")
    assert (gaps.unused_rules, gaps.unplaced) == ({5: "nobody"}, 2)
    assert [(each.setting, each.entry) for each in gaps.suggestions] == [
        ("team_labels", '"cost_center"'),
        ("teams", '{name: "TEAM", workloads: ["model.shop.near_folder"]}'),
    ]


def test_costs_split_by_several_keys_and_by_a_tag(folder):
    def costs(*args):
        return run_cli("costs", "--until", "2026-03-02", *args, cwd=folder).stdout

    reply = json.loads(costs("--by", "team", "--by", "tag:Cost_Center", "--format", "json"))
    assert sum(Decimal(row["cost"]) for row in reply["rows"]) == Decimal(reply["total"]) == 20
    assert {("centre", "42"), (None, "4x"), (None, None)} < {
        tuple(r["keys"]) for r in reply["rows"]
    }
    table = csv.DictReader(
        costs("--by", "account,team", "--where", "team=ADS", "--format", "csv").splitlines()
    )
    assert {(row["account"], row["cost"]) for row in table} == {("data", "1"), ("labelled", "1")}
    assert "Did you mean `squad`?" in costs("--by", "tag:sqad")


def test_a_correction_is_on_its_own_invoice(marts):
    rows = read_costs(marts, "invoice month", where={"product": "storage"}).rows
    assert [(row.key, row.cost) for row in rows] == [("2026-03", 1), ("2026-04", -3)]


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_focus_holds_the_bill_with_its_teams_and_workloads(marts, tmp_path, format):
    file = export_focus(marts, tmp_path, format)
    assert file.left_out > 0
    with duckdb.connect() as connection:
        connection.execute(f"set timezone = 'UTC'; create view focus as from '{file.path}'")
        rows = connection.sql("from focus").to_arrow_table().to_pylist()
    assert sum(row["BilledCost"] for row in rows) == pytest.approx(58)
    required = (
        "BillingAccountId BillingPeriodStart ChargeCategory ListCost ProviderName ServiceName"
    )
    assert all(row[column] is not None for row in rows for column in required.split())
    [late] = [row for row in rows if row["ChargeClass"] == "Correction"]
    periods = [f"{late[f'{name}Start']:%F %R}" for name in ("ChargePeriod", "BillingPeriod")]
    assert periods == ["2026-03-06 08:00", "2026-04-01 07:00"]
    assert {row["x_Team"] for row in rows if row["x_Workload"] == "model.shop.grouped"} == {
        "growth"
    }
    assert ("'=sum(1)" if format == "csv" else "=sum(1)") in {row["x_Team"] for row in rows}


@pytest.fixture(params=["cut short", "flipped", "deleted", "index"])
def damaged(folder, tmp_path, request):
    home = shutil.copytree(folder / ".cost-pipeline", tmp_path / "home")
    file = home / "marts" / read_index(home).files["fct_costs"]["2026-03"]
    content = file.read_bytes()
    match request.param:
        case "cut short":
            file.write_bytes(content[: len(content) // 2])
        case "flipped":
            file.write_bytes(content[:90] + bytes([content[90] ^ 1]) + content[91:])
        case "deleted":
            file.unlink()
        case "index":
            (home / "marts" / "index.json").write_text("{")
    return home


def test_a_damaged_mart_is_named_with_its_remedy(damaged):
    assert not is_whole(damaged)
    with pytest.raises(StoreError, match="is not as it was written"), open_marts(damaged):
        pass


@pytest.mark.parametrize("damaged", ["flipped", "index"], indirect=True)
def test_the_next_import_mends_it(damaged, folder):
    done = run_cli(
        "import", "exports/shop.json", cwd=folder, env={"COST_PIPELINE_HOME": str(damaged)}
    )
    assert done.returncode == 0, done.stderr
    assert snapshot(damaged) == snapshot(folder / ".cost-pipeline")


def test_an_edited_rule_shows_at_the_next_command_and_no_settings_undo_nothing(folder, tmp_path):
    shutil.copytree(folder / ".cost-pipeline", tmp_path / ".cost-pipeline")

    def teams():
        reply = json.loads(
            run_cli("costs", "--by", "team", "--format", "json", cwd=tmp_path).stdout
        )
        return {row["key"] for row in reply["rows"]}

    assert "finance" in teams()
    (tmp_path / "cost-pipeline.yml").write_text("report: {teams: [{name: all, projects: ['*']}]}")
    assert teams() == {"all"}


def test_later_evidence_and_a_new_group_reach_earlier_days(tmp_path):
    def day(number):
        return str(date(2026, 1, 1) + timedelta(number)) + " 20:00"

    def shop(group):
        return project(
            "shop",
            node("model.shop.orders", "shop", group=group),
            node("test.shop.orders", attached_node="model.shop.orders"),
        )

    tests = [row for n in (0, 40) for row in jobs_of("shop", n, Run("", ANA, target="dev"), day(n))]
    first = write(tmp_path / "first", jobs=tests, shop=shop("old"))
    deploy = list(jobs_of("shop", 80, Run("", schema="marts"), day(80)))
    second = write(tmp_path / "second", jobs=deploy, shop=shop("new"))
    stepwise, at_once = Settings(home=tmp_path / "stepwise"), Settings(home=tmp_path / "at_once")

    def earliest():
        with open_marts(stepwise.home) as marts:
            return marts.rows("select stage, team from fct_costs where day = '2026-01-01'")

    import_files(first, stepwise)
    assert earliest() == [{"stage": "production", "team": "old"}]
    import_files(second, stepwise)
    assert earliest() == [{"stage": "dev", "team": "new"}]
    import_files([first[0], *second], at_once)
    assert snapshot(stepwise.home) == snapshot(at_once.home)


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: TeamRule("a", labels=("env",)), "label with no value"),
        (lambda: TeamRule("a", since=date(2026, 2, 1), until=date(2026, 1, 1)), "ends before"),
        (lambda: SpreadRule("platform"), "cannot share out"),
        (lambda: SpreadRule("idle", {"a": Decimal(0)}), "not above zero"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(make, said):
    with pytest.raises(InputError, match=said):
        make()


@pytest.mark.parametrize(
    ("target", "expected"),
    [("default", True), ("prod_test", True), ("PR-1", False), ("dev", False)],
)
def test_a_target_that_has_not_run_goes_by_its_words(target, expected):
    assert is_production_target(target, Settings()) is expected


def test_unexplained_compute_stays_reported_when_no_day_has_changed(folder):
    home = folder / ".cost-pipeline"
    [compiled] = home.glob("dbt/target/compiled/**/unattributed_compute_is_small.sql")
    with Ledger(home).connect() as connection:
        assert not connection.execute("from raw.days where is_changed").fetchall()
        [(day, _, _, compute, unexplained, remedy)] = connection.execute(
            compiled.read_text()
        ).fetchall()
    assert (day, compute, unexplained) == (date(2026, 3, 8), 40, 40)
    assert "query history" in remedy
