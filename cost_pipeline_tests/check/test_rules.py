"""Every declared rule reports its case, and stays quiet on the case's harmless twin."""

from typing import get_args

import pytest

from cost_pipeline.check.report import Effect
from cost_pipeline.check.rules.registry import REASONS, RULES, refuse_unknown_rules
from cost_pipeline.settings.policy import Policy, SeverityRule
from cost_pipeline_tests.check.projects import alarms, check
from cost_pipeline_tests.check.rule_cases import CASES


@pytest.mark.parametrize("code", RULES)
def test_a_rule_tells_its_case_from_the_twin(tmp_path, code):
    assert code in CASES, "Add a case for the rule to rule_cases.py."
    case, rule = CASES[code], RULES[code]
    harmful = check(tmp_path / "a", case.base, case.harmful, **case.options)
    found = [finding for finding in harmful.findings if finding.rule == code]
    assert [finding.effect for finding in found][:1] == [rule.effect], harmful.findings
    assert all(bool(finding.fix) == bool(finding.remedy) for finding in found)
    assert {finding.rule for finding in harmful.findings} <= RULES.keys()
    assert {entry.reason for entry in harmful.not_checked} <= REASONS.keys() - {"analysis_failed"}

    harmless = check(tmp_path / "b", case.base, case.harmless, **case.options)
    assert code not in [finding.rule for finding in harmless.findings]
    assert (harmless.verdict, alarms(harmless)) == ("safe", set())


def test_a_policy_can_name_each_rule_effect_and_reason_and_means_one_thing_by_it():
    names = [*RULES, *REASONS, *get_args(Effect), "not_checked"]
    assert len(names) == len(set(names))
    retired = ["new_join", "relation_taken_over", "saved_query_at_risk"]
    refuse_unknown_rules(Policy(severity=tuple(SeverityRule("info", n) for n in names + retired)))
