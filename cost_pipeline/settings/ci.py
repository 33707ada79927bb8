"""The `ci` section: how verdicts are published, and where CI alone keeps its baselines."""

from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class CiSettings:
    baselines: str = "artifacts"
    """Where `ci` keeps baselines: the forge's `artifacts`, the `store`, a folder or bucket URL."""
    usage: str | None = None
    """The path or URL of the pipeline's usage file, which each merge copies beside its baseline."""
    wait_minutes: float = 10
    """How long `ci` waits for the baseline of a merge that has only just landed."""
    production_branch: str | None = None
    """The branch whose merges open items in `ci`; by default the repository's default branch."""
    dry_runs: bool = True
    """Let `ci` make dry runs where there is a `bigquery` section."""
    advisory: bool = False
    """Report everything and fail nothing, not even on an error."""
    comment_floor: Decimal = Decimal(1)
    """A safe change that moves the monthly bill by less than this gets a status and no comment."""
    label_prefix: str = "cost-ack:"
    """A label of this prefix and a cause's name acknowledges the findings of that cause."""
    file_issues: bool = False
    """File each open item once as an issue on the forge."""
    closed_items: tuple[str, ...] = ()
    """The ids of open items that are dealt with, for CI that has no store to close them in."""

    def __post_init__(self) -> None:
        if self.baselines.lower() in ("artifacts", "store"):
            object.__setattr__(self, "baselines", self.baselines.lower())
