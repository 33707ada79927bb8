"""Price changed `.sql` files that lie outside the dbt project."""

from cost_pipeline.check.cost.amounts import INFINITY, Range
from cost_pipeline.check.cost.dry_run.runner import DIALECT, TIB, DryRuns, NoScanError
from cost_pipeline.check.cost.extras import SqlFile
from cost_pipeline.check.cost.quotes import FREE, Cost, Gap, Quote
from cost_pipeline.sql.inlining import statement_count
from cost_pipeline.sql.parse import SqlError


def quote_file(file: SqlFile, dry_runs: DryRuns | None) -> Quote:
    costs, gap = [], None
    for sql in (file.base, file.head):
        try:
            costs.append(_cost(sql, dry_runs) if sql and sql.strip() else FREE)
        except NoScanError as error:
            costs.append(Cost())
            gap = error.gap
    base, head = costs
    return Quote(base, head, head.dollars - base.dollars, None if gap else "dry_run", gap=gap)


def _cost(sql: str, dry_runs: DryRuns | None) -> Cost:
    if "{{" in sql or "{%" in sql:
        message = "it is a template outside this dbt project"
        raise NoScanError(Gap("not_analysed", message, "not_analysed"))
    if dry_runs is None or dry_runs.rate.usd_per_tib is None:
        message = "only an on-demand dry run can price SQL outside the dbt project"
        raise NoScanError(Gap("not_analysed", message, "not_analysed"))
    try:
        is_script = statement_count(sql, DIALECT) > 1
    except SqlError as error:
        raise NoScanError(Gap("dry_run_invalid", f"its SQL is invalid: {error}")) from None
    size = dry_runs.billed(sql)
    if is_script:  # A dry run stops at a script's first DDL or loop.
        size = Range(size.low, size.expected, INFINITY)
    return Cost(size * (dry_runs.rate.usd_per_tib / TIB), "dry_run", int(size.expected or 0))
