"""The `pipeline` section: where and when the asset graph runs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PipelineSettings:
    pass
