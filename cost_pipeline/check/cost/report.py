"""The `cost` part of a check's result."""

from decimal import Decimal

from msgspec import Struct


class NodeCost(Struct, frozen=True, kw_only=True):
    node: str


class CostReport(Struct, frozen=True, kw_only=True):
    monthly_delta: Decimal | None = None
    nodes: tuple[NodeCost, ...] = ()
