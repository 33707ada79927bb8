"""The `ci` section: checking pull requests from CI alone."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CiSettings:
    pass
