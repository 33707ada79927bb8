"""Names in the graph, under the prefix that keeps them apart from a deployment's own."""

from dataclasses import dataclass

import dagster as dg

from cost_pipeline.settings import Settings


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
