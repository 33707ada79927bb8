telemetry:
  enabled: false

nux:
  enabled: false

concurrency:
  runs:
    max_concurrent_runs: 4
  pools:
    # The ledger file takes one writer. A pull request's run is in no pool, so it never waits.
    default_limit: 1
    granularity: run
