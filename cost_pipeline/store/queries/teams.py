"""Where the teams fall short: rules that place nothing, and spend that no rule places."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from glob import escape

from cost_pipeline.money import format_money
from cost_pipeline.settings.teams import TeamRule
from cost_pipeline.store.queries.marts import Marts
from cost_pipeline.store.queries.notices import Notice

_SUGGESTIONS = 5
_ENOUGH = Decimal("0.9")
"""The share of the spend with no team that suggestions stop at, and the share of the placed spend
that one team must have for a rule to be its own."""
_OWNER_KEYS = re.compile("team|owner|cost.?cent|department|dept|squad|unit|division|domain")
_SPENDERS = """
    select team, account, principal, workload, tags, sum(cost) as cost from fct_costs
    where day between ? and ? and currency = ?
    group by team, account, principal, workload, tags having sum(cost) > 0
    qualify row_number() over (partition by team is null order by sum(cost) desc) <= 5000
    order by all
"""
_TOTALS = """
    select coalesce(sum(cost), 0) as total, coalesce(sum(cost) filter (team is null), 0) as unplaced
    from fct_costs where day between ? and ? and currency = ?
"""


@dataclass(frozen=True)
class Suggestion:
    setting: str
    """Under `report`: `teams` or `team_labels`."""
    entry: str
    """What to add to that list, in YAML. TEAM stands for a name that only the user knows."""
    cost: Decimal
    """What it would place, beyond the suggestions before it."""


@dataclass(frozen=True)
class TeamGaps:
    total: Decimal
    unplaced: Decimal
    currency: str
    suggestions: tuple[Suggestion, ...]
    unused_rules: dict[int, str]
    """The team of each rule that places no spend on any day, by its place from 1."""

    @property
    def notices(self) -> list[Notice]:
        said = [
            f"Rule {place} of `report.teams`, for {team}, places no spend: it matches nothing, "
            "or an earlier rule takes it all."
            for place, team in self.unused_rules.items()
        ]
        if self.unplaced > 0 and self.total > 0:
            amount = format_money(self.unplaced, self.currency)
            said.append(f"{amount} ({self.unplaced / self.total:.0%}) has no team.")
        said += [
            f"To place {format_money(each.cost, self.currency)} of it, add to "
            f"`report.{each.setting}`: {each.entry}"
            for each in self.suggestions
        ]
        return [Notice("teams", message) for message in said]


@dataclass(frozen=True)
class _Spender:
    team: str | None
    cost: Decimal
    facts: frozenset[tuple[str, str]]
    """Each field of a rule and the value by which it would match."""


def read_team_gaps(
    marts: Marts, rules: Sequence[TeamRule], since: date | None, until: date | None, currency: str
) -> TeamGaps:
    period = [since or date.min, until or date.max, currency]
    [totals] = marts.rows(_TOTALS, period)
    used = {row["team_rule"] for row in marts.rows("select distinct team_rule from fct_costs")}
    unused = {place: rule.name for place, rule in enumerate(rules, 1) if place not in used}
    rows = marts.rows(_SPENDERS, period) if totals["unplaced"] > 0 else []
    spenders = [_Spender(row["team"], row["cost"], frozenset(_facts(row))) for row in rows]
    return TeamGaps(
        **totals, currency=currency, suggestions=tuple(_suggest(spenders)), unused_rules=unused
    )


def _facts(row: dict[str, str]) -> Iterator[tuple[str, str]]:
    if account := row["account"]:
        yield "workspaces" if account.isdigit() else "projects", account
    for field in ("principal", "workload"):
        if row[field]:
            yield f"{field}s", row[field]
    for key, value in json.loads(row["tags"] or "{}").items():
        yield "labels", f"{key}={value}"
        if _OWNER_KEYS.search(key):
            yield "team_labels", key


def _suggest(spenders: list[_Spender]) -> Iterator[Suggestion]:
    """The rule that places most, then the next. None takes spend away from another team."""
    placed: dict[tuple[str, str], dict[str, Decimal]] = defaultdict(lambda: defaultdict(Decimal))
    for spender in spenders:
        for fact in spender.facts if spender.team else ():
            placed[fact][str(spender.team)] += spender.cost
    left = [spender for spender in spenders if spender.team is None]
    tolerated = sum(spender.cost for spender in left) * (1 - _ENOUGH)
    # What every spender has, such as the only workspace, tells no team from another.
    universal = frozenset.intersection(*(s.facts for s in spenders)) if spenders[1:] else set()

    def owner(fact: tuple[str, str]) -> str | None:
        costs = placed.get(fact) or {"TEAM": Decimal(1)}
        team = max(costs, key=costs.__getitem__)
        return team if costs[team] >= _ENOUGH * sum(costs.values()) else None

    for _ in range(_SUGGESTIONS):
        gains: dict[tuple[str, str], Decimal] = defaultdict(Decimal)
        for spender in left:
            for fact in spender.facts:
                gains[fact] += spender.cost
        usable = [f for f in gains if f[0] == "team_labels" or (f not in universal and owner(f))]
        if not usable or sum(spender.cost for spender in left) <= tolerated:
            return
        # A label that names the owner needs no rule for each team, so it goes first.
        field, value = best = max(usable, key=lambda f: (f[0] == "team_labels", gains[f], f))
        pattern = json.dumps(escape(value))
        if field == "team_labels":
            yield Suggestion(field, pattern, gains[best])
        else:
            entry = f"{{name: {json.dumps(owner(best))}, {field}: [{pattern}]}}"
            yield Suggestion("teams", entry, gains[best])
        left = [spender for spender in left if best not in spender.facts]
