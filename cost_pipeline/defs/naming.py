"""What the groups of assets share: their names under the user's prefix, and when they run."""

from dataclasses import dataclass

import dagster as dg

from cost_pipeline.settings import Settings

# Plain `eager()` would wait for every old daily partition, and for a platform that is failing.
ON_NEW_DATA = (
    dg.AutomationCondition.eager()
    .without(~dg.AutomationCondition.any_deps_missing())
    .with_label("on_new_data")
)


@dataclass(frozen=True)
class Names:
    prefix: str

    @classmethod
    def of(cls, settings: Settings) -> "Names":
        return cls(settings.pipeline.key_prefix)

    def key(self, *path: str) -> dg.AssetKey:
        return dg.AssetKey([self.prefix, *path] if self.prefix else path)

    def name(self, name: str) -> str:
        """The name of a group, job, sensor, schedule, pool or set of dynamic partitions."""
        return f"{self.prefix}_{name}" if self.prefix else name

    @property
    def ledger_pool(self) -> str:
        """The pool of every step that writes the ledger file, which takes one writer."""
        return self.name("ledger")
