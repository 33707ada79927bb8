"""The `check` section: how findings become a verdict."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from cost_pipeline.settings.cost_policy import CostPolicy

Severity = Literal["blocking", "warning", "info"]
FailOn = Literal["blocked", "review", "never"]
NOT_CHECKED = "not_checked"
"""Stands for every reason, where a policy names a rule."""


@dataclass(frozen=True)
class SeverityRule:
    severity: Severity
    """The severity that matching findings get."""
    rule: str | None = None
    """A rule, an effect, a not-checked reason or `not_checked`; unset matches all findings."""
    path: str | None = None
    """A folder or glob that the finding's file must match; unset matches all."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "rule", self.rule and self.rule.lower().replace("-", "_"))


@dataclass(frozen=True)
class Policy:
    fail_on: FailOn | None = None
    """The mildest verdict that gives a non-zero exit code; `review` when unset."""
    acknowledge: tuple[str, ...] = ()
    """Models, macros, vars or packages whose findings stay visible but out of the verdict."""
    severity: tuple[SeverityRule, ...] = ()
    """Severities per rule and path; the last match wins."""
    ignore: tuple[str, ...] = ()
    """Selectors of nodes whose findings are dropped and counted."""
    forward_only: tuple[str, ...] = ()
    """Selectors of incremental models whose history is meant to keep the old logic."""
    dialect: str | None = None
    """The SQL dialect; by default the manifest's adapter."""
    context_file: Path | None = None
    """A YAML file of joins, metrics and virtual tables kept outside dbt."""
    cost: CostPolicy = field(default_factory=CostPolicy)
    """Cost limits."""
