"""The names by which a policy can pick findings."""

from typing import get_args

from cost_pipeline.check.report import Effect
from cost_pipeline.errors import InputError
from cost_pipeline.settings.policy import Policy
from cost_pipeline.words import did_you_mean

_CONSUMERS = """measure dimension entity semantic_model metric saved_query exposure time_spine join
virtual_table"""
RULE_CODES = frozenset(
    """broken_ref ambiguous_column duplicate_column ungrouped_column misplaced_aggregate
    union_mismatch wrong_type config_column invalid_config contract_violation schema_change_refused
    seed_schema_change null_gap duplicate_key unit_test_fixture unit_test_input table_to_view
    delta_column_name configuration_refused dropped_column removed_relation moved_relation
    logic_drift inherited_drift column_never_lands column_without_history column_left_behind
    type_not_applied duplicate_rows key_changed rows_deleted layout_not_applied query_not_deployed
    seed_misloaded inserted_by_position built_on_broken outside_reader abandoned_column
    reads_removed history_rebuilt contract_narrowed definition_changes exposure_goes_stale
    metric_removed deprecated_removed relation_taken_over seed_names_kept snapshot_versions
    snapshot_column_kept snapshot_logic cost_unknown max_monthly_increase max_run_increase
    max_percent_increase lost_partition_filter defeated_partition_filter select_star new_join
    cross_join union_order lost_incremental_filter incremental_to_table test_on_view""".split()
).union(f"{kind}_at_risk" for kind in _CONSUMERS.split())


def refuse_unknown_rules(policy: Policy) -> None:
    known = RULE_CODES.union(get_args(Effect))
    for entry in policy.severity:
        if entry.rule is not None and entry.rule not in known:
            raise InputError(
                f"`check.severity` names `{entry.rule}`, which is no rule or effect.",
                did_you_mean(entry.rule, known) or "Take its name from a report's JSON.",
            )
