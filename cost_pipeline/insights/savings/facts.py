"""What the savings rules know. Rates are means per day."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Literal

from msgspec import Struct

from cost_pipeline.insights.nodes import Lineage, NodeKey
from cost_pipeline.insights.periods import Period

AUTO_STOP_CHOICES = (1, 10)
"""The least minutes that a serverless warehouse accepts, and that the other types do."""


class NodeRate(Struct, frozen=True, gc=False):
    """A node in production, since its last step if it had one."""

    platform: str
    cost: float
    """Failed statements left out: they are a saving of their own."""
    builds: float
    writes: float
    """Builds that changed rows, or may have."""
    shared: bool
    """Its cost is a share of compute that others use too."""
    growth: float | None = None
    """The share by which a build's bytes grow a day; None unless the trend is clear."""


class ReadCoverage(Struct, frozen=True):
    """Where and when a platform's reads are on record."""

    days: int
    accounts: tuple[str, ...]
    databases: frozenset[str]


class StaleRelation(Struct, frozen=True):
    relation: str
    platform: str
    key: NodeKey
    last_built: date


class Warehouse(Struct, frozen=True):
    name: str
    cost: float
    idle: float
    auto_stop_minutes: float | None
    serverless: bool
    idle_past: Mapping[int, float]
    """For each of `AUTO_STOP_CHOICES`, the cost of idling for longer than that."""


class SideSpend(Struct, frozen=True):
    """Spend on failed statements, CI, development or idle BigQuery slots."""

    kind: Literal["failed", "ci", "dev", "idle_slot"]
    cost: float
    largest: tuple[str, ...]
    """The costliest nodes, clients or reservations."""


class Facts(Struct, frozen=True, kw_only=True):
    window: Period
    currency: str
    daily_spend: float
    lineage: Lineage
    rates: Mapping[NodeKey, NodeRate]
    coverage: Mapping[str, ReadCoverage] = {}
    readers: Mapping[str, frozenset[str | None]] = {}
    """Who read each relation: unique ids, and None for any reader outside dbt."""
    storage: Mapping[str, float] = {}
    stale_relations: Sequence[StaleRelation] = ()
    warehouses: Sequence[Warehouse] = ()
    side_spend: Sequence[SideSpend] = ()
