"""The ledger's totals, split by one key."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal

from cost_pipeline.errors import InputError
from cost_pipeline.store.queries.marts import Marts
from cost_pipeline.store.queries.notices import Notice, ledger_notices
from cost_pipeline.words import did_you_mean

_PERIODS = {
    "day": "day::varchar",
    "week": "date_trunc('week', day)::date::varchar",
    "month": "strftime(day, '%Y-%m')",
}
_OF_THE_BILL = {**_PERIODS, **{name: name for name in ("platform", "account", "product")}}
"""Keys that the bill itself has, so a job of unknown cost leaves their rows whole."""
KEYS = {
    **_OF_THE_BILL,
    **{name: name for name in ("node", "node_type", "project", "target", "job", "client")},
    **{name: name for name in ("principal", "resource", "basis")},
    **{name: f"nodes.{name}" for name in ("package", "materialized", "owner")},
    "group": "nodes.group_name",
}
IS_IN_THE_BILL = "gap in ('hidden_bytes', 'no_reservation_id') and not is_estimate"
"""Of a row with no cost: its money is in the day's unattributed spend."""
_NAMES = {"resource": "dim_resources", "job": "dim_jobs"}


@dataclass(frozen=True)
class CostRow:
    key: str | None
    cost: Decimal | None
    list_cost: Decimal | None
    builds: int
    name: str | None
    """What a warehouse or job is called."""
    incomplete: bool
    """`cost` leaves out something whose cost is unknown."""
    estimated: bool
    provisional: bool


@dataclass(frozen=True)
class Breakdown:
    by: str
    rows: tuple[CostRow, ...]
    total: Decimal | None
    currency: str
    notices: tuple[Notice, ...]
    first_day: date | None
    last_day: date | None


def read_costs(
    marts: Marts,
    by: str,
    since: date | None = None,
    until: date | None = None,
    currency: str | None = None,
    where: Mapping[str, str] | None = None,
) -> Breakdown:
    """A split of the costs, with what a reader must know about those days."""
    split = split_costs(marts, by, since, until, currency, where)
    return replace(split, notices=tuple(ledger_notices(marts, since, until)))


def split_costs(
    marts: Marts,
    by: str,
    since: date | None,
    until: date | None,
    currency: str | None,
    where: Mapping[str, str] | None = None,
) -> Breakdown:
    """Split the days from `since` to `until`, both included. The rows add up to the total."""
    where = {_known(key): value for key, value in (where or {}).items()}
    by = _known(by)
    if since and until and since > until:
        raise InputError(f"The period from {since} to {until} is empty.", "Swap the two dates.")
    needs_nodes = any(KEYS[key].startswith("nodes.") for key in (by, *where))
    selected = f"""
        from fct_costs {"left join dim_nodes as nodes using (project, node)" if needs_nodes else ""}
        left join (select day, platform, currency, status from dim_days)
            using (day, platform, currency)
        where day between ? and ? {"".join(f" and {KEYS[key]} = ?" for key in where)}
    """
    values = [since or date.min, until or date.max, *where.values()]
    is_whole = all(key in _OF_THE_BILL for key in (by, *where))
    unknown = "gap is not null" + (f" and not ({IS_IN_THE_BILL})" if is_whole else "")
    found = marts.rows(
        f"""
        select currency, {KEYS[by]} as key, min(day) as first_day, max(day) as last_day,
            bool_or({unknown}) as incomplete,
            if(incomplete, nullif(sum(cost), 0), coalesce(sum(cost), 0)) as cost,
            if(incomplete, null, sum(list_cost)) as list_cost,
            sum(builds)::bigint as builds,
            bool_or(is_estimate) as estimated,
            bool_or(status = 'provisional') as provisional
        {selected} group by 1, 2
        order by {"key" if by in _PERIODS else "key is null, 6 desc nulls first, key"}
        """,
        values,
    )
    currency = _one_currency({row["currency"] for row in found}, currency)
    found = [row for row in found if row.pop("currency") == currency]
    first_day = min((row.pop("first_day") for row in found), default=None)
    last_day = max((row.pop("last_day") for row in found), default=None)
    names = _names(marts, by)
    rows = tuple(CostRow(**row, name=names.get(row["key"])) for row in found)
    known = [row.cost for row in rows if row.cost is not None]
    total = sum(known, Decimal(0)) if known else None
    return Breakdown(by, rows, total, currency, (), first_day, last_day)


def _known(key: str) -> str:
    name = key.strip().lower().replace("-", "_")
    if name not in KEYS:
        said = f"Costs have no key `{key}`. {did_you_mean(name, KEYS)}"
        raise InputError(said.strip(), f"Use one of: {', '.join(KEYS)}.")
    return name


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
