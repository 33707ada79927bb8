"""What a reader must know before trusting a figure: estimates, gaps and stale sources."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any, Literal

from cost_pipeline.money import format_money
from cost_pipeline.store.queries.marts import Marts
from cost_pipeline.words import count, some

_STALE_AFTER = timedelta(days=2)
_NAMED_AT_MOST = 3
_OVERHEAD = Decimal("0.02")
"""The share of dbt's spend that may have no node: dbt also lists schemas and runs hooks."""


@dataclass(frozen=True)
class Notice:
    kind: Literal[
        "synthetic", "estimate", "provisional", "incomplete", "coverage", "stale", "teams"
    ]
    message: str


def ledger_notices(
    marts: Marts, since: date | None = None, until: date | None = None
) -> list[Notice]:
    period = {"since": since or date.min, "until": until or date.max}
    synthetic = [Notice("synthetic", "These figures are synthetic.")] if marts.synthetic else []
    return [
        *synthetic,
        *_day_notices(marts, period),
        *_gap_notices(marts, period),
        *_dbt_notices(marts, period),
        *_absent_column_notices(marts, period),
        *_shortened_id_notices(marts),
        *_stale_notices(marts),
    ]


def _day_notices(marts: Marts, period: dict[str, date]) -> list[Notice]:
    notices = []
    for row in marts.rows(
        """
        select title, count(bill) = 0 as has_no_bill,
            list(distinct day) filter (estimated_cost != 0 and not is_billed_by_uptime)
                as estimated,
            sum(estimated_cost) filter (is_billed_by_uptime) > 0 as has_machines,
            list(distinct day) filter (status = 'provisional') as provisional,
            list(distinct day) filter (not has_history and compute_cost > 0) as unexplained,
            list(distinct day) filter (status = 'final' and has_history and not history_fits_bill)
                as mismatched
        from dim_days join dim_platforms using (platform)
        where day between $since and $until group by all order by 1
        """,
        period,
    ):
        name = row["title"]
        if days := row["estimated"]:
            what = "All figures" if row["has_no_bill"] else f"Some figures for {_days(days)}"
            said = f"{what} on {name} are list-price estimates: no billing export covers them."
            notices.append(Notice("estimate", said))
        if row["has_machines"]:
            said = f"{name} includes the cloud's machines, estimated at the rate in your settings."
            notices.append(Notice("estimate", said))
        if days := row["provisional"]:
            said = f"{name} is provisional for {_days(days)}: the bill may be partial."
            notices.append(Notice("provisional", said))
        if days := row["unexplained"]:
            said = f"{name} has no query history for {_days(days)}: no query explains that compute."
            notices.append(Notice("coverage", said))
        if days := row["mismatched"]:
            said = (
                f"{name}'s queries do not account for its compute on {_days(days)}: "
                "a project, region or workspace may be missing from the history."
            )
            notices.append(Notice("coverage", said))
    return notices


def _gap_notices(marts: Marts, period: dict[str, date]) -> list[Notice]:
    [row] = marts.rows(
        """
        select
            sum(statements) filter (gap = 'no_bill') as unbilled,
            sum(statements) filter (gap = 'hidden_bytes' and is_estimate) as hidden_unbilled,
            sum(statements) filter (gap = 'hidden_bytes' and not is_estimate) as hidden_billed,
            sum(statements) filter (gap = 'no_reservation_id' and is_estimate) as unplaced_unbilled,
            sum(statements) filter (gap = 'no_reservation_id' and not is_estimate) as unplaced,
            (select list(sku order by sku) from fct_unpriced_usage
                where last_day >= $since and first_day <= $until) as unpriced,
            (select list(distinct day) from fct_uptime
                where cluster_count is null and cost > 1 and day between $since and $until
            ) as no_events,
            max(title) filter (gap = 'hidden_bytes') as hider
        from fct_costs join dim_platforms using (platform)
        where gap is not null and day between $since and $until
        """,
        period,
    )
    incomplete = (
        row["unpriced"] and f"there is no price for {some(row['unpriced'], _NAMED_AT_MOST)}",
        row["unbilled"] and f"no priced bill covers {count(row['unbilled'], 'statement')}",
        row["hidden_unbilled"]
        and f"{row['hider']} hides the bytes of {count(row['hidden_unbilled'], 'statement')}",
        row["unplaced_unbilled"]
        and f"the export of {count(row['unplaced_unbilled'], 'job')} has no `reservation_id`, "
        "and no bill tells slots from on-demand",
    )
    coverage = (
        row["unplaced"]
        and f"The export of {count(row['unplaced'], 'job')} has no `reservation_id`, in a project "
        "that pays for both slots and bytes. Their cost is in the total, under their project.",
        row["hidden_billed"]
        and f"{row['hider']} hides the bytes of {count(row['hidden_billed'], 'statement')}, as "
        "row-level security does. Their cost is in the total, under their project.",
        row["no_events"]
        and f"Warehouse events are missing for {_days(row['no_events'])}: in those hours queries "
        "are undercharged, and idle time is not told apart.",
    )
    return [
        *(Notice("incomplete", f"The total is incomplete: {why}.") for why in incomplete if why),
        *(Notice("coverage", said) for said in coverage if said),
    ]


def _dbt_notices(marts: Marts, period: dict[str, date]) -> list[Notice]:
    """dbt's spend that has no node, nodes that lack spend, and a ledger with no production."""
    of_dbt = "from fct_costs where client = 'dbt' and day between $since and $until"
    rows = marts.rows(
        f"""
        select currency, sum(cost) as cost, sum(cost) filter (node is null) as no_node
        {of_dbt} and stage != 'freshness' group by currency order by currency
        """,
        period,
    )
    if not rows:
        return []
    [found] = marts.rows(
        f"""
        select exists (from dim_nodes) as has_manifest, count(*) as unnamed,
            exists (select 1 {of_dbt} and stage = 'production' limit 1) as has_production,
            (select list(distinct node order by node)
                {of_dbt} and stage = 'production' and is_incomplete) as incomplete
        from fct_statement_costs
        where node is null and node_hint is not null and day between $since and $until
        """,
        period,
    )
    said = []
    if not found["has_manifest"]:
        said.append("No manifest is imported, so queries with only a label or tag have no node.")
    elif found["unnamed"]:
        said.append(
            "No single node of the imported manifests fits the label or tag of "
            f"{count(found['unnamed'], 'statement')}, so some nodes are undercharged."
        )
    said += [
        f"{format_money(row['no_node'], row['currency'])} looks like dbt's and has no node: see "
        "`costs --by principal --where client=dbt --where node=`. Import that project's manifest, "
        "and keep dbt's default `query-comment`."
        for row in rows
        if row["no_node"] and row["no_node"] > row["cost"] * _OVERHEAD
    ]
    if nodes := found["incomplete"]:
        said.append(
            f"The cost of {some(nodes, _NAMED_AT_MOST)} is incomplete: work that is done off the "
            "warehouse could not be traced on the bill."
        )
    if not found["has_production"]:
        said.append(
            "No run of dbt counts as production's: each writes other relations than the manifest "
            "names, or is named as CI. Import production's manifest, or pull its queries."
        )
    return [Notice("coverage", message) for message in said]


def _absent_column_notices(marts: Marts, period: dict[str, date]) -> list[Notice]:
    """Rows that an older release pulled, or that an older query exported."""
    notices = []
    for row in marts.rows(
        """
        select title, absent_columns, unknowns, bool_or(origin = 'pull') as is_pulled,
            list_filter(absent_days, lambda day: day between $since and $until) as days
        from source_status where absent_columns != []
        group by title, absent_columns, unknowns, absent_days
        having days != [] or absent_days = [] order by title
        """,
        period,
    ):
        days = row["days"]
        columns = some([f"`{name}`" for name in row["absent_columns"]], _NAMED_AT_MOST)
        unknowns = ", ".join(dict.fromkeys(row["unknowns"]))
        fix = "Export it again with the query in docs/reference/export-queries.md, and import that."
        if row["is_pulled"]:
            since = f" --since {min(days)}" if days else ""
            fix = f"Pull it again with `cost-pipeline run{since}`."
        when = f" for {_days(days)}" if days else ""
        said = f"{row['title']} was loaded without {columns}{when}. Unknown there: {unknowns}."
        notices.append(Notice("coverage", f"{said} {fix}"))
    return notices


def _shortened_id_notices(marts: Marts) -> list[Notice]:
    """A spreadsheet keeps 15 digits of a number, so that 4062599694298316 ends in 0."""
    pairs = marts.rows("""
        select min(account) as cut, max(account) as whole
        from (select distinct account from fct_costs)
        where regexp_full_match(account, '[0-9]{16,}') group by left(account, 15), length(account)
        having cut != whole and rtrim(cut[16:], '0') = '' order by all
    """)
    return [
        Notice(
            "coverage",
            f"The account {row['cut']} looks like {row['whole']} cut to 15 digits, as by a "
            "spreadsheet, so its bill misses its history. Export it again, and do not resave it.",
        )
        for row in pairs
    ]


def _stale_notices(marts: Marts) -> list[Notice]:
    overdue = datetime.now(UTC).replace(tzinfo=None) - _STALE_AFTER
    rows = marts.rows(
        "from source_status where origin = 'pull' and (error is not null or last_success_at < ?) "
        "order by source_table, scope",
        [overdue],
    )
    return [Notice("stale", _staleness(row)) for row in rows]


def _staleness(row: dict[str, Any]) -> str:
    source = row["title"] + (f" ({row['scope']})" if row["scope"] else "")
    pulled = row["last_success_at"]
    state = f"was last pulled on {pulled:%Y-%m-%d}" if pulled else "has never been pulled"
    failure = f" The last attempt failed: {row['error']}" if row["error"] else ""
    return f"Stale: {source} {state}.{failure}"


def _days(days: list[date]) -> str:
    if len(days) == 1:
        return str(days[0])
    return f"{len(days)} days from {min(days)} to {max(days)}"
