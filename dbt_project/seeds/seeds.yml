seeds:
  - name: bigquery_list_prices
    description: >
      One row per region, item and period: USD per TiB (ON_DEMAND), per slot hour (an edition) or
      per GiB-month of logical storage. The prices of `us`, `eu` and `us-central1` follow
      cloud.google.com/bigquery/pricing; the other regions' come from third-party price tables.
      When a price changes, close its row with `valid_to` (exclusive) and add one.
