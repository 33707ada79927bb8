"""The kinds of saving that serve every platform."""

from cost_pipeline.insights.savings import compute, data_tests, readers, rebuilds, unread
from cost_pipeline.insights.savings.offer import Kind

KINDS = (
    Kind("unread_model", unread.unread_models, stops=True),
    Kind("unread_table", unread.unread_tables, stops=True, is_made=unread.has_no_writer_left),
    Kind("abandoned_relation", unread.abandoned_relations, stops=True),
    Kind("no_new_input", rebuilds.runs_with_no_new_input),
    Kind(
        "make_incremental", rebuilds.tables_to_make_incremental, is_made=rebuilds.is_incremental_now
    ),
    Kind("test_on_view", data_tests.tests_on_views),
    Kind("test_too_often", data_tests.tests_of_unchanged_data),
    Kind("partition_key", readers.keys_for_filters, is_made=readers.has_a_key),
    Kind("unused_columns", readers.unused_columns),
    Kind("idle_warehouse", compute.idle_warehouses),
    Kind("side_spend", compute.side_spend, is_ceiling=True),
)
