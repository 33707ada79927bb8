"""The `ledger` section: prices, and how spend is named."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LedgerSettings:
    pass
