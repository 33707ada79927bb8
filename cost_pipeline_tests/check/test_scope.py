"""`--select` and the policy narrow the report without hiding what is left in it."""

from decimal import Decimal

import pytest

from cost_pipeline.check.run import run_check
from cost_pipeline.errors import InputError
from cost_pipeline.manifest.load import load_project
from cost_pipeline.settings.cost_policy import CostPolicy
from cost_pipeline.settings.policy import Policy, SeverityRule
from cost_pipeline_tests.check.projects import alarms, check, write_project

CHAIN = {
    "macro:extra": "{% macro extra() %}, status{% endmacro %}",
    "stg": "select id {{ extra() }} from {{ source('raw', 'orders') }}",
    "mid": "select * from {{ ref('stg') }} where status = 'paid'",
    "mart": "select status from {{ ref('mid') }}",
    "ids": "select id from {{ ref('mid') }}",
    "wide": "select * from {{ ref('stg') }}",
    "test:known": "select * from {{ ref('wide') }} where status is null",
    "@exposures": {
        "exposure.shop.board": {"name": "board", "depends_on": {"nodes": ["model.shop.wide"]}}
    },
}
DROP = {"macro:extra": "{% macro extra() %}{% endmacro %}"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mart", {"fails mid broken_ref"}),
        ("ids", {"fails mid broken_ref"}),
        ("wide", {"fails known broken_ref", "at_risk board exposure_at_risk"}),
        ("exposure:board", {"at_risk board exposure_at_risk"}),
        ("1+exposure:shop.board", {"fails known broken_ref", "at_risk board exposure_at_risk"}),
        ("test_type:singular", {"fails known broken_ref"}),
    ],
)
def test_a_selection_keeps_what_stops_it_and_what_hangs_on_it(tmp_path, name, expected):
    assert alarms(check(tmp_path, CHAIN, DROP, select=[name])) == expected


@pytest.mark.parametrize(
    "policy",
    [Policy(ignore=("mid",)), Policy(severity=(SeverityRule("info", "fails", "models/mid.sql"),))],
)
def test_a_waived_first_failure_does_not_waive_the_next(tmp_path, policy):
    assert "fails mart broken_ref" in alarms(check(tmp_path, CHAIN, DROP, policy=policy))


def test_an_ignored_models_tests_are_ignored_with_it(tmp_path):
    report = check(tmp_path, CHAIN, DROP, policy=Policy(ignore=("wide",)))
    assert report.ignored == ("test.shop.known",)


def test_a_macro_can_be_acknowledged_when_its_caller_is_not_selected(tmp_path):
    report = check(tmp_path, CHAIN, DROP, select=["mid"], policy=Policy(acknowledge=("extra",)))
    assert report.findings
    assert report.verdict == "safe"


def test_with_no_baseline_a_cost_limit_is_not_passed(tmp_path):
    head = load_project(write_project(tmp_path, CHAIN))
    policy = Policy(cost=CostPolicy(max_monthly_increase=Decimal(1)))
    report = run_check(None, head, policy, changed_files=["models/ids.sql"])
    assert (report.verdict, report.cost.monthly_delta) == ("blocked", None)


def test_a_misspelt_rule_in_the_policy_is_refused(tmp_path):
    policy = Policy(severity=(SeverityRule("blocking", "logic_drfit"),))
    with pytest.raises(InputError, match="logic_drfit"):
        check(tmp_path, CHAIN, DROP, policy=policy)
