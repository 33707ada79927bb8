"""The ledger: build, publish, retain and back up."""
