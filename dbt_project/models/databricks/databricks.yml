sources:
  - name: raw
    tables:
      - name: databricks_usage
      - name: databricks_prices
      - name: databricks_queries
      - name: databricks_warehouses
      - name: databricks_warehouse_events
      - name: databricks_jobs
      - name: databricks_job_runs
      - name: databricks_task_runs
      - name: databricks_pipelines
      - name: databricks_clusters
      - name: databricks_machines
      - name: databricks_served_entities
      - name: databricks_requests
      - name: databricks_table_lineage
      - name: databricks_column_lineage

models:
  - name: stg_databricks__statements
    description: One row per statement on a SQL warehouse, with the interval in which it executed.
  - name: stg_databricks__usage
    description: One row per usage record, corrections included.
  - name: stg_databricks__prices
    description: One row per SKU and period, with the effective list price in USD.
  - name: int_databricks__priced_usage
    description: One row per day, SKU, workload and run; for compute that stays up, one per hour.
  - name: stg_databricks__definitions
    description: One row per job, pipeline, cluster, warehouse or endpoint and change of its settings.
  - name: stg_databricks__job_runs
    description: One row per job run.
  - name: int_databricks__run_names
    description: One row per workspace and name that the bill shows to be of one-time runs.
  - name: int_databricks__warehouse_days
    description: One row per warehouse and day, with its bill, SKU and tags.
  - name: int_databricks__statement_days
    description: One row per statement and UTC day on which it executed.
  - name: int_databricks__sweep
    description: One row per warehouse and instant at which its statements or clusters change.
  - name: int_databricks__statements
    description: One row per statement and day, with its share of the warehouse's bill.
  - name: int_databricks__charges
    description: The part of the bill that no statement takes, and the share of it that was idle.

unit_tests:
  - name: usage_takes_the_price_at_its_start_and_sums_corrections
    model: int_databricks__priced_usage
    given:
      - input: ref('stg_databricks__usage')
        format: csv
        rows: |
          day,used_at,sku,cloud,unit,product,quantity
          2026-01-01,2026-01-01 23:00:00,JOBS,AWS,DBU,JOBS,10
          2026-01-01,2026-01-01 23:00:00,JOBS,AWS,DBU,JOBS,-10
          2026-01-01,2026-01-01 23:00:00,JOBS,AWS,DBU,JOBS,4
          2026-01-02,2026-01-02 00:00:00,JOBS,AWS,DBU,JOBS,4
          2026-01-02,2026-01-02 00:00:00,NEW,AWS,DBU,JOBS,4
      - input: ref('stg_databricks__prices')
        format: csv
        rows: |
          sku,cloud,unit,list_price,valid_from,valid_to
          JOBS,AWS,DBU,1,2025-01-01,2026-01-02
          JOBS,AWS,DBU,2,2026-01-02,2999-01-01
          JOBS,AZURE,DBU,9,2025-01-01,2999-01-01
      - input: source('settings', 'rates')
        rows: [{name: databricks_discount, item: "", amount: 0.25}]
      - {input: "ref('stg_databricks__definitions')", rows: []}
      - {input: "ref('int_databricks__run_names')", rows: []}
      - {input: "source('raw', 'databricks_jobs')", rows: []}
      - input: ref('stg_databricks__job_runs')
        format: sql
        rows: select '' as account, '' as run_id, '' as run_type, '' as run_name where false
    expect:
      rows:
        - {day: 2026-01-01, sku: JOBS, cost: 3, list_cost: 4, is_unpriced: false}
        - {day: 2026-01-02, sku: JOBS, cost: 6, list_cost: 8, is_unpriced: false}
        - {day: 2026-01-02, sku: NEW, cost: null, list_cost: null, is_unpriced: true}

  - name: overlapping_statements_share_each_instant
    description: The span costs 1 a second. The statements run from 0 to 4 and from 2 to 6.
    model: int_databricks__sweep
    given:
      - input: ref('fct_uptime')
        format: csv
        rows: |
          platform,day,resource,started_at,ended_at,cluster_count,cost,has_history
          databricks,1970-01-01,w,1970-01-01 00:00:00,1970-01-01 00:00:10,1,10,true
      - input: ref('int_databricks__statement_days')
        format: sql
        rows: |
          select date '1970-01-01' as day, 'w' as resource, from_ms, from_ms + 4000 as to_ms
          from (values (0), (2000)) as starts (from_ms)
    expect:
      rows:
        - {at_ms: 0, own_ns_so_far: 0, unused_cost: null}
        - {at_ms: 2000, own_ns_so_far: 2000000000, unused_cost: null}
        - {at_ms: 4000, own_ns_so_far: 3000000000, unused_cost: null}
        - {at_ms: 6000, own_ns_so_far: 5000000000, unused_cost: 4000000000}
        - {at_ms: 10000, own_ns_so_far: 5000000000, unused_cost: null}
