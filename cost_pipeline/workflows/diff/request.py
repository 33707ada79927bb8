"""What `diff` is asked to do."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cost_pipeline.check.data.options import DataOptions
from cost_pipeline.checkout.dbt import DbtOptions
from cost_pipeline.settings.sources import overlay, parse_yaml

Stage = Callable[[str], AbstractContextManager[object]]
"""Shows a named step while it runs. Several can run at once."""


@dataclass(frozen=True)
class DiffRequest:
    project_dir: Path = Path()
    against: str | None = None
    select: tuple[str, ...] = ()
    dbt: DbtOptions = field(default_factory=DbtOptions)
    full_refresh: bool = False
    """Also compile and price the full-refresh SQL."""
    full_refresh_vars: str | None = None
    execution_project: str | None = None
    dry_run: bool = True
    usage_file: Path | None = None
    data: DataOptions | None = None
    """Set to compare data."""

    @property
    def variables(self) -> dict[str, Any]:
        return parse_yaml((self.dbt.vars or "").encode(), "--vars")

    @property
    def vars_for_full_refresh(self) -> str | None:
        if self.full_refresh_vars is None:
            return self.dbt.vars
        overrides = parse_yaml(self.full_refresh_vars.encode(), "--full-refresh-vars")
        return json.dumps(overlay(self.variables, overrides), default=str)
