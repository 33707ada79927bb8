"""A saving, as the report has it. Its JSON is published, so fields are only ever added."""

from datetime import date
from decimal import Decimal
from typing import Literal

from msgspec import Struct

Certainty = Literal["measured", "estimated", "at_most", "unknown"]


class Saving(Struct, frozen=True, kw_only=True):
    id: str = ""
    """The same for as long as the kind and the subject are."""
    kind: str
    subject: str | None = None
    """The workload; null for a ceiling, and for an entry that groups small savings."""
    node: str | None
    team: str | None = None
    state: Literal["offered", "dismissed", "come_back"] = "offered"
    monthly: Decimal | None
    low: Decimal | None = None
    high: Decimal | None = None
    certainty: Certainty
    title: str
    evidence: tuple[str, ...]
    action: str
    edit: str
    """Lines to paste or run."""
    terraform: str | None = None
    next_steps: tuple[str, ...] = ()
    trade_off: str = ""
    can_fix: bool = False
    """`cost-pipeline fix` makes the edit in the dbt project."""
    project: str | None = None
    related: tuple[str, ...] = ()
    """The workloads whose cost it lowers."""
    reason: str | None = None
    """Why it was dismissed."""
    parts: tuple["Saving", ...] = ()


class Realized(Struct, frozen=True, kw_only=True):
    """A saving that was offered, and that the bill has since shown to be made."""

    id: str
    kind: str
    subject: str
    team: str | None
    title: str
    state: Literal["made", "come_back"]
    since: date
    """When it was made, or when it came back."""
    monthly: Decimal
    """What it saves now; zero once it has come back."""
    predicted: Decimal | None
    saved_so_far: Decimal
