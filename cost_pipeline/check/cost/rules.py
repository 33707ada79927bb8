"""The rules about cost, and the reasons why a cost could not be checked."""

from cost_pipeline.check.rules.rule import Rule, Unchecked

COST_UNKNOWN = Rule(
    "cost_unknown",
    "costs",
    "supply_input",
    "A limit applies and a node's cost is unknown. `check.cost.unknown` sets the severity.",
    "blocking",
)
MAX_MONTHLY_INCREASE = Rule(
    "max_monthly_increase",
    "costs",
    "reduce_cost",
    "The monthly increase is over its limit. A range that spans the limit only warns.",
    "blocking",
)
MAX_RUN_INCREASE = Rule(
    "max_run_increase", "costs", "reduce_cost", "The same for the cost of one run.", "blocking"
)
MAX_ONE_OFF = Rule(
    "max_one_off",
    "costs",
    "reduce_cost",
    "The same for first builds and full refreshes.",
    "blocking",
)
MAX_PERCENT_INCREASE = Rule(
    "max_percent_increase",
    "costs",
    "reduce_cost",
    "The same for one node's increase as a share of its cost.",
    "blocking",
)
LOST_PARTITION_FILTER = Rule(
    "lost_partition_filter", "costs", "edit_sql", "A model no longer filters a parent by time."
)
DEFEATED_PARTITION_FILTER = Rule(
    "defeated_partition_filter", "costs", "edit_sql", "Its filter can no longer prune partitions."
)
SELECT_STAR = Rule("select_star", "costs", "edit_sql", "A model now selects `*` from a parent.")
CROSS_JOIN = Rule("cross_join", "costs", "edit_sql", "A model has a new join with no condition.")
LOST_INCREMENTAL_FILTER = Rule(
    "lost_incremental_filter", "costs", "edit_sql", "A model loses its `is_incremental()` filter."
)
INCREMENTAL_TO_TABLE = Rule(
    "incremental_to_table", "costs", "edit_config", "An incremental model is now rebuilt whole."
)
TEST_ON_VIEW = Rule(
    "test_on_view", "costs", "edit_test", "A new test repeats the joins of a view on each run."
)

DEPENDS_ON_CHANGE = Unchecked(
    "depends_on_change", "Its dry run needs a table that this change has yet to build."
)
NEEDS_HEADER = Unchecked(
    "needs_header", "Its dry run failed, and lacked the model's `sql_header` or pre-hook."
)
DRY_RUN_NOT_FOUND = Unchecked("dry_run_not_found", "The dry run did not find a table or dataset.")
DRY_RUN_INVALID = Unchecked("dry_run_invalid", "The warehouse rejected the SQL of a dry run.")
DRY_RUN_DENIED = Unchecked("dry_run_denied", "The dry run lacks a grant.")
DRY_RUN_UNAUTHENTICATED = Unchecked(
    "dry_run_unauthenticated", "The warehouse's credentials are missing, wrong or expired."
)
DRY_RUN_RATE_LIMITED = Unchecked("dry_run_rate_limited", "A rate limit outlasted the retries.")
DRY_RUN_UNAVAILABLE = Unchecked("dry_run_unavailable", "The warehouse could not be reached.")
