sources:
  - name: raw
    tables:
      - name: bigquery_jobs
      - name: bigquery_billing
      - name: bigquery_reservations
      - name: bigquery_storage

seeds:
  - name: bigquery_list_prices
    description: >
      One row per region, item and period: USD per TiB (ON_DEMAND), per slot hour (an edition) or
      per GiB-month of logical storage. The prices of `us`, `eu` and `us-central1` follow
      cloud.google.com/bigquery/pricing; the other regions' come from third-party price tables.
      When a price changes, close its row with `valid_to` (exclusive) and add one.
    config:
      column_types: {price: "decimal(24, 10)", valid_from: date, valid_to: date}

models:
  - name: stg_bigquery__jobs
    description: One row per job, with dbt's comment and the labels read.
  - name: stg_bigquery__billing
    description: One row per line of the bill for a BigQuery service, net of its credits.
  - name: int_bigquery__bill_lines
    description: The lines of the bill, each from one export where two were loaded.
  - name: int_bigquery__unnamed_slots
    description: One row per day, project and region with slots, on jobs that name no reservation.
  - name: int_bigquery__pools
    description: One row per day, product, project, region and currency of the bill.
  - name: int_bigquery__statements
    description: One row per finished job, priced at its pool's effective rate or estimated.
  - name: int_bigquery__charges
    description: One row per pool, with what its jobs leave over and the share of it that was idle.

unit_tests:
  - name: unused_slots_are_idle_and_other_tenants_are_unattributed
    model: int_bigquery__charges
    given:
      - input: ref('int_bigquery__pools')
        format: csv
        rows: |
          day,product,account,region,currency,cost,list_cost,quantity,used_slot_hours
          2026-01-01,reservation,admin,us,USD,100,100,100,20
          2026-01-01,slot_attribution,tenant,us,USD,0,0,40,0
      - input: ref('int_daily_statement_costs')
        format: csv
        rows: |
          day,platform,product,account,resource,currency,is_estimate,cost
          2026-01-01,bigquery,reservation,data,admin:US.main,USD,false,20
    expect:
      rows:
        - {account: admin, cost: 80, idle_share: 0.75}
        - {account: tenant, cost: 0, idle_share: 0}
