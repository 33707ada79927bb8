import pytest

from cost_pipeline.insights.nodes import Lineage, NodeInfo, NodeKey
from cost_pipeline.insights.privacy import without_emails
from cost_pipeline.insights.targets import stage_of, target_stages
from cost_pipeline.insights.teams import Teams
from cost_pipeline.settings import Settings
from cost_pipeline.settings.cost_policy import CostPolicy
from cost_pipeline.settings.policy import Policy
from cost_pipeline.settings.teams import TeamRule


@pytest.mark.parametrize(
    ("fields", "team"),
    [
        ({"path": "models/finance/a.sql", "group": "g"}, "Finance"),
        ({"path": "models/finance_old/a.sql"}, None),
        ({"group": "g", "tags": ("team:t",), "owner": "o"}, "g"),
        ({"tags": ("daily", "team:t"), "owner": "o"}, "t"),
        ({"owner": "o"}, "o"),
    ],
)
def test_a_node_and_its_tests_share_a_team(fields, team):
    nodes = [
        NodeInfo("p", "model.p.a", **fields),
        NodeInfo("p", "test.p.t.1", parents=("model.p.a",)),
    ]
    teams = Teams([TeamRule("Finance", paths=("models/finance/",))], Lineage(nodes))
    assert [teams.of_node(NodeKey("p", info.node)) for info in nodes] == [team, team]


@pytest.mark.parametrize(
    ("target", "stage"),
    [
        ("prod", "production"),
        ("default", "production"),
        ("pricing", "production"),
        ("prod_test_runs", "production"),
        ("PR-123", "ci"),
        ("dev_eu", "dev"),
        ("scratch-1", "dev"),
    ],
)
def test_a_target_is_staged_by_whole_words(target, stage):
    assert stage_of(target, ["scratch-*"]) == stage


def test_each_person_keeps_one_number():
    names = (
        "A.B+x@example.com, o'c@example.co.uk",
        "by a.b+x@EXAMPLE.com.",
        "dbt@acme.iam.gserviceaccount.com",
        "pkg@1.2.3",
    )
    assert without_emails(names) == (
        "person 1, person 2",
        "by person 1.",
        "dbt (acme)",
        "pkg@1.2.3",
    )


@pytest.mark.parametrize(
    ("targets", "listed", "production"),
    [
        (["dev", "ci"], (), ["dev"]),
        (["dev", "qa", "default"], (), ["default"]),
        (["ana", "live", "pr_1"], ("live",), ["live"]),
    ],
)
def test_productions_targets_are_told_from_all_that_a_ledger_holds(targets, listed, production):
    settings = Settings(check=Policy(cost=CostPolicy(production_targets=listed)))
    stages = target_stages(targets, settings)
    assert [target for target in targets if stages[target] == "production"] == production
