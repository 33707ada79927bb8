"""The ledger's totals, split by one key or several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Any

from cost_pipeline.errors import InputError
from cost_pipeline.settings.teams import TeamRule
from cost_pipeline.store.database import sql_string
from cost_pipeline.store.queries.marts import Marts
from cost_pipeline.store.queries.notices import Notice, ledger_notices
from cost_pipeline.store.queries.teams import read_team_gaps
from cost_pipeline.words import did_you_mean, some

PERIODS = {
    "day": "day::varchar",
    "week": "date_trunc('week', day)::date::varchar",
    "month": "strftime(day, '%Y-%m')",
    "invoice_month": "invoice_month",
}
_OF_THE_BILL = {**PERIODS, **{name: name for name in ("platform", "account", "product")}}
"""Keys that the bill itself has, so a job of unknown cost leaves their rows whole."""
KEYS = {
    **_OF_THE_BILL,
    **{name: name for name in ("node", "node_type", "project", "target", "stage", "job", "client")},
    **{name: name for name in ("principal", "resource", "basis", "workload", "sku")},
    "team": "fct_costs.team",
    **{name: f"nodes.{name}" for name in ("package", "materialized", "owner")},
    "group": "nodes.group_name",
}
IS_IN_THE_BILL = "gap in ('hidden_bytes', 'no_reservation_id') and not is_estimate"
"""Of a row with no cost: its money is in the day's unattributed spend."""
_TAG = "tag:"
_SHARES_A_LIST_PRICE = """
    (fct_costs.cost != 0 and fct_costs.list_cost is null) or (basis = 'unattributed'
        and product in (select product from fct_costs where cost != 0 and list_cost is null))
"""
"""Jobs on slots have no list price: it stays on the rest of their reservation's bill."""
_NAMES = {"resource": "dim_resources", "job": "dim_jobs", "workload": "dim_workloads"}


@dataclass(frozen=True)
class CostRow:
    key: str | None
    """With several keys, their values joined by ` / `."""
    cost: Decimal | None
    list_cost: Decimal | None
    builds: int
    name: str | None
    """What a workload, warehouse or job is called."""
    incomplete: bool
    """`cost` leaves out something whose cost is unknown."""
    estimated: bool
    provisional: bool
    keys: tuple[str | None, ...] = ()
    names: tuple[str | None, ...] = ()
    cost_after_spread: Decimal | None = None
    """A team's cost once `report.spread` has shared out idle and common cost."""


@dataclass(frozen=True)
class Breakdown:
    by: str
    """With several keys, they are joined by commas."""
    rows: tuple[CostRow, ...]
    total: Decimal | None
    currency: str
    notices: tuple[Notice, ...]
    first_day: date | None
    last_day: date | None

    @property
    def keys(self) -> list[str]:
        return self.by.split(",")


def read_costs(
    marts: Marts,
    by: str,
    since: date | None = None,
    until: date | None = None,
    currency: str | None = None,
    where: Mapping[str, str] | None = None,
    team_rules: Sequence[TeamRule] = (),
) -> Breakdown:
    """A split of the costs, with what a reader must know about those days."""
    split = split_costs(marts, by, since, until, currency, where)
    notices = ledger_notices(marts, since, until)
    if "team" in split.keys and not where:
        notices += read_team_gaps(marts, team_rules, since, until, split.currency).notices
    for position, key in enumerate(split.keys):
        if key.startswith(_TAG) and all(row.keys[position] is None for row in split.rows):
            notices.append(_no_such_tag(marts, key.removeprefix(_TAG)))
    return replace(split, notices=tuple(notices))


def split_costs(
    marts: Marts,
    by: str,
    since: date | None,
    until: date | None,
    currency: str | None,
    where: Mapping[str, str] | None = None,
) -> Breakdown:
    """Split the days from `since` to `until`, both included. The rows add up to the total."""
    filters = {_known(key): value for key, value in (where or {}).items()}
    keys = list(dict.fromkeys(map(_known, by.split(","))))
    if since and until and since > until:
        raise InputError(f"The period from {since} to {until} is empty.", "Swap the two dates.")
    period = [since or date.min, until or date.max]
    values = [
        (value.lower() if key == "team" or key.startswith(_TAG) else value) or None
        for key, value in filters.items()
    ]
    found = marts.rows(_query(keys, list(filters), _is_provisional(marts)), [*period, *values])
    currency = _one_currency({row["currency"] for row in found}, currency)
    found = [row for row in found if row.pop("currency") == currency]
    first_day = min((row.pop("first_day") for row in found), default=None)
    last_day = max((row.pop("last_day") for row in found), default=None)
    names = [_names(marts, key) for key in keys]
    rows = [_row(row, names) for row in found]
    if keys == ["team"] and filters.keys() <= {"platform"}:
        rows = _with_spread(marts, rows, [*period, currency, filters.get("platform")])
    known = [row.cost for row in rows if row.cost is not None]
    total = sum(known, Decimal(0)) if known else None
    return Breakdown(",".join(keys), tuple(rows), total, currency, (), first_day, last_day)


def _is_provisional(marts: Marts) -> str:
    """A condition on a row of costs. Joining each row to its day would double a split's time."""
    rows = marts.rows(
        "select platform, currency, list(day) as days from dim_days "
        "where status = 'provisional' group by all"
    )
    conditions = (
        f"(day in ({', '.join(map(sql_string, row['days']))}) "
        f"and platform = {sql_string(row['platform'])} "
        f"and currency = {sql_string(row['currency'])})"
        for row in rows
    )
    return " or ".join(conditions) or "false"


def _query(keys: list[str], filters: list[str], is_provisional: str) -> str:
    needs_nodes = any(_column(key).startswith("nodes.") for key in (*keys, *filters))
    is_whole = all(key in _OF_THE_BILL for key in (*keys, *filters))
    unknown = f"gap is not null and {f'not ({IS_IN_THE_BILL})' if is_whole else 'true'}"
    is_by_owner = any(
        key in ("team", "workload") or key.startswith(_TAG) for key in (*keys, *filters)
    )
    unlisted = f"bool_or({_SHARES_A_LIST_PRICE})" if is_by_owner else "false"
    columns = [f"key_{position}" for position in range(len(keys))]
    order = [column for column, key in zip(columns, keys, strict=True) if key in PERIODS]
    order += [f"coalesce({', '.join(columns)}) is null", "cost desc nulls first", *columns]
    return f"""
        select [{", ".join(columns)}] as keys, * exclude ({", ".join(columns)}) from (
            select currency, min(day) as first_day, max(day) as last_day,
                {", ".join(f"{_column(k)} as {c}" for k, c in zip(keys, columns, strict=True))},
                bool_or({unknown} or {"false" if is_whole else "is_incomplete"}) as incomplete,
                if(incomplete, nullif(sum(cost), 0), coalesce(sum(cost), 0)) as cost,
                if(incomplete or {unlisted}, null, sum(list_cost)) as list_cost,
                sum(builds)::bigint as builds,
                bool_or(is_estimate) as estimated,
                bool_or({is_provisional}) as provisional
            from fct_costs
            {"left join dim_nodes as nodes using (project, node)" if needs_nodes else ""}
            where day between ? and ?
                {"".join(f" and {_column(key)} is not distinct from ?" for key in filters)}
            group by currency, {", ".join(columns)}
        )
        order by {", ".join(order)}
    """


def _known(key: str) -> str:
    name = key.strip().lower()
    if name.startswith((_TAG, "label:")) and (tag := name.partition(":")[2]):
        return _TAG + tag
    name = name.replace("-", "_").replace(" ", "_")
    if name not in KEYS:
        said = f"Costs have no key `{key}`. {did_you_mean(name, KEYS)}"
        raise InputError(said.strip(), f"Use one of: {', '.join(KEYS)}, {_TAG}KEY.")
    return name


def _column(key: str) -> str:
    if key.startswith(_TAG):
        pointer = "/" + key.removeprefix(_TAG).replace("~", "~0").replace("/", "~1")
        return f"json_extract_string(fct_costs.tags, {sql_string(pointer)})"
    return KEYS[key]


def _row(found: dict[str, Any], known_names: list[dict[str, str]]) -> CostRow:
    keys = tuple(found.pop("keys"))
    names = tuple(known.get(key) for known, key in zip(known_names, keys, strict=True))
    return CostRow(**found, key=_joined(keys), name=_joined(names), keys=keys, names=names)


def _joined(parts: tuple[str | None, ...]) -> str | None:
    return None if parts.count(None) == len(parts) else " / ".join(part or "" for part in parts)


def _with_spread(marts: Marts, rows: list[CostRow], scope: list[Any]) -> list[CostRow]:
    moved = dict(
        marts.connection.execute(
            """select team, sum(spread_cost) from fct_team_costs
            where day between ? and ? and currency = ? and platform = coalesce(?, platform)
                and spread_cost != 0
            group by team order by team""",
            scope,
        ).fetchall()
    )
    if not moved:
        return rows
    # A team may have a fixed share and no spend of its own.
    direct, zero = {row.key for row in rows}, Decimal(0)
    rows += [
        CostRow(team, zero, zero, 0, None, False, False, False, (team,), (None,))
        for team in moved
        if team not in direct
    ]
    return [
        replace(row, cost_after_spread=(row.cost or zero) + moved.get(row.key, zero))
        if row.cost is not None or row.key in moved
        else row
        for row in rows
    ]


def _no_such_tag(marts: Marts, key: str) -> Notice:
    listed = "select distinct unnest(json_keys(tags)) as key from fct_costs"
    keys = [row["key"] for row in marts.rows(f"{listed} order by 1")]
    hint = did_you_mean(key, keys) or (f"There is {some(keys, 8)}." if keys else "")
    return Notice("coverage", f"No such spend has the tag or label `{key}`. {hint}".strip())


def _one_currency(present: set[str], wanted: str | None) -> str:
    listed = " and ".join(sorted(present))
    if wanted and present and wanted.upper() not in present:
        raise InputError(f"No cost is in {wanted}.", f"These days are billed in {listed}.")
    if not wanted and len(present) > 1:
        raise InputError(
            f"These days are billed in {listed}, which cannot be added up.",
            "Choose one with --currency.",
        )
    return wanted.upper() if wanted else next(iter(present), "USD")


def _names(marts: Marts, by: str) -> dict[str, str]:
    if by not in _NAMES:
        return {}
    return dict(marts.connection.execute(f"select {by}, name from {_NAMES[by]}").fetchall())
