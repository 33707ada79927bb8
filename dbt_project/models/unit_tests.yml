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
          day,resource,started_at,ended_at,cluster_count,cost,has_history
          1970-01-01,w,1970-01-01 00:00:00,1970-01-01 00:00:10,1,10,true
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

  - name: unused_slots_are_idle_and_other_tenants_are_unattributed
    model: int_bigquery__remainders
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

  - name: a_redacted_statement_takes_its_sessions_nearest_invocation
    model: int_hidden_invocations
    given:
      - input: ref('fct_statement_costs')
        format: csv
        rows: |
          day,platform,node,invocation_id,session_id
          2026-01-01,databricks,model.a,first,1
          2026-01-01,databricks,model.a,,1
          2026-01-02,databricks,model.a,second,1
          2026-01-03,databricks,model.a,,1
          2026-01-09,databricks,model.a,,1
    expect:
      rows:
        - {day: 2026-01-01, invocation_id: first}
        - {day: 2026-01-03, invocation_id: second}

  - name: a_build_is_a_run_of_a_node
    model: fct_builds
    given:
      - {input: "ref('int_long_builds')", rows: []}
      - input: ref('int_node_statements')
        format: csv
        rows: |
          day,platform,node,run,cost,gap
          2026-01-01,bigquery,model.a,first,1,
          2026-01-02,bigquery,model.a,first,2,
          2026-01-02,bigquery,model.a,second,4,
          2026-01-02,bigquery,model.a,second,,hidden_bytes
    expect:
      rows:
        - {day: 2026-01-01, invocation_id: first, statements: 2, cost: 3}
        - {day: 2026-01-02, invocation_id: second, statements: 2, cost: null}
