"""The `cost` part of a check's result. Amounts are dollars, and null is unknown or unbounded."""

from decimal import Decimal
from typing import Literal

from msgspec import Struct

Method = Literal["dry_run", "dry_run_inlined", "scaled_by_dry_run", "history", "peers", "free"]
Status = Literal["priced", "not_costed", "unavailable", "not_analysed"]
PayerKind = Literal["added", "removed", "modified", "reader"]
RunsSource = Literal["observed", "neighbours", "assumed"]


class Estimate(Struct, frozen=True, kw_only=True):
    amount: Decimal | None
    low: Decimal | None
    high: Decimal | None
    method: Method | None
    bytes: int | None = None
    """The bytes that dry runs expect to be billed, for the query and for writing its result."""
    write_bytes: int | None = None
    """The part of that which a MERGE reads of the target and of its temporary table."""


class NodeCost(Struct, frozen=True, kw_only=True):
    """What one node, or one plain SQL file, pays for the change."""

    node: str
    name: str
    kind: PayerKind
    """A `reader` is unchanged itself, but reads something that changed."""
    cause: str
    status: Status
    """`not_costed` depends on something that the change has yet to create; `unavailable` is any
    other unknown."""
    monthly_delta: Decimal | None
    low: Decimal | None
    high: Decimal | None
    method: Method | None
    runs_per_month: Decimal
    runs_source: RunsSource
    base: Estimate | None = None
    """One normal run before the change."""
    head: Estimate | None = None
    run_delta: Estimate | None = None
    base_full_refresh: Estimate | None = None
    head_full_refresh: Estimate | None = None
    prepaid: bool = False
    """The amounts are a share of compute that is paid for anyway."""
    note: str = ""


class OneOff(Struct, frozen=True, kw_only=True):
    """A first build, or a full refresh that the change calls for."""

    node: str
    name: str
    reason: Literal["first_build", "full_refresh"]
    cost: Estimate


class CostReport(Struct, frozen=True, kw_only=True):
    monthly_delta: Decimal | None = None
    """Null unless every node has a figure."""
    low: Decimal | None = None
    high: Decimal | None = None
    method: str | None = None
    """The nodes' methods, joined by `+`."""
    estimated: bool = False
    """False with no warehouse, no history and no limit."""
    known_delta: Decimal | None = None
    """The sum over the nodes that have a figure."""
    cash_delta: Decimal | None = None
    """The part of `known_delta` that is billed by use."""
    share_delta: Decimal | None = None
    """The part that is a share of prepaid compute, which moves cash only if that is resized."""
    currency: str = "USD"
    nodes: tuple[NodeCost, ...] = ()
    """Largest change first."""
    one_off: tuple[OneOff, ...] = ()
    """Dearest first. Not part of the monthly figures."""
    ignored: tuple[str, ...] = ()
    basis: tuple[str, ...] = ()
    """Sentences on where prices and frequencies came from."""
