"""The rules. Each is one function that states facts; policy turns those into a verdict."""

from collections.abc import Callable, Iterator

from cost_pipeline.check.next_run.node_run import NodeRun
from cost_pipeline.check.rules import (
    consumers,
    contracts,
    drift,
    loads,
    references,
    relations,
    schema_changes,
    settings,
    unit_tests,
    unknowns,
)
from cost_pipeline.check.rules.context import Context
from cost_pipeline.check.rules.rule import Entry

NODE_RULES: tuple[Callable[[Context, NodeRun], Iterator[Entry]], ...] = (
    references.broken_references,
    references.reads_recased_column,
    references.reads_unknown_table,
    references.reads_picked_columns,
    references.reads_name_made_elsewhere,
    settings.columns_named_in_config,
    settings.refused_settings,
    settings.overwrites_table,
    references.union_of_old_order,
    references.not_null_on_gaps,
    references.reads_abandoned_column,
    contracts.contract_violations,
    contracts.contract_narrowed,
    relations.materialization_changes,
    relations.moved_relation,
    relations.layout_changes,
    schema_changes.refused_columns,
    schema_changes.dropped_columns,
    schema_changes.unknown_columns,
    drift.old_logic,
    drift.stranded_columns,
    drift.duplicate_rows,
    drift.snapshot_changes,
    loads.misloaded_seed,
    loads.unfit_seed_values,
    loads.misplaced_columns,
)
"""Asked about each node that the change reaches."""

PROJECT_RULES: tuple[Callable[[Context], Iterator[Entry]], ...] = (
    relations.removed_relations,
    unit_tests.broken_fixtures,
    consumers.consumers_at_risk,
    consumers.outside_readers,
    unknowns.unanalysed_nodes,
    unknowns.branches_for_other_targets,
    unknowns.unseen_filters,
    unknowns.changed_hooks,
    unknowns.unseen_inputs,
)
