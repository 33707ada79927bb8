"""Whose spend is whose: `report.teams` and `report.spread`."""

from dataclasses import dataclass, field, fields
from datetime import date
from decimal import Decimal

from cost_pipeline.errors import InputError


@dataclass(frozen=True)
class TeamRule:
    name: str
    """The team of the spend that fits any one pattern below. Case is ignored."""
    nodes: tuple[str, ...] = ()
    """Globs of node names or unique ids."""
    paths: tuple[str, ...] = ()
    """Folders or globs of node files, from the root of the dbt project."""
    tags: tuple[str, ...] = ()
    """dbt tags."""
    clients: tuple[str, ...] = ()
    """Globs of client names, for spend with no node."""
    warehouses: tuple[str, ...] = ()
    """Globs of warehouse or reservation names, for spend with no node, idle time included."""
    labels: tuple[str, ...] = ()
    """Globs of the platform's tags and labels, as `KEY=VALUE`."""
    jobs: tuple[str, ...] = ()
    """Globs of job names or ids."""
    principals: tuple[str, ...] = ()
    """Globs of users and service accounts."""
    projects: tuple[str, ...] = ()
    """Globs of cloud projects or dbt projects."""
    workspaces: tuple[str, ...] = ()
    """Globs of workspace ids."""
    resources: tuple[str, ...] = ()
    """Globs of the names or ids of compute and datasets, for all spend on them."""
    workloads: tuple[str, ...] = ()
    """Globs of workloads, as `costs --by workload` lists them."""
    since: date | None = None
    """The first day on which the rule holds."""
    until: date | None = None
    """The last day on which it holds."""

    def __post_init__(self) -> None:
        about = f"The rule for `{self.name}` in `report.teams`"
        if not self.name.strip():
            raise InputError("A rule in `report.teams` has an empty `name`.", "Name its team.")
        if self.since and self.until and self.since > self.until:
            raise InputError(f"{about} ends before it begins.", "Swap `since` and `until`.")
        for label in self.labels:
            if "=" not in label:
                fix = f"Write `{label}=VALUE`, or `{label}=*` for any value."
                raise InputError(f"{about} has a label with no value.", fix)

    def patterns(self) -> dict[str, tuple[str, ...]]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, tuple)}


@dataclass(frozen=True)
class SpreadRule:
    cost: str
    """What to share out: `idle`, `no_team`, or all of one team's as `team:NAME`."""
    shares: dict[str, Decimal] = field(default_factory=dict)
    """Each team's weight. With none, the teams that used the platform that day pay by their use."""

    def __post_init__(self) -> None:
        kind, _, team = self.cost.partition(":")
        if self.cost not in ("idle", "no_team") and not (kind == "team" and team):
            raise InputError(
                f"`report.spread` cannot share out `{self.cost}`.",
                "Set `cost` to `idle`, `no_team` or `team:NAME`.",
            )
        if any(share <= 0 for share in self.shares.values()):
            raise InputError(
                f"A share of `{self.cost}` in `report.spread` is not above zero.",
                "Give each team a weight, such as {finance: 60, growth: 40}.",
            )
