"""The `repositories` section: the dbt projects whose merges and pull requests are followed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RepositorySettings:
    pass
