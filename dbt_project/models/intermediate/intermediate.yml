sources:
  - name: raw
    description: Rows from pulls and imported files, typed and free of duplicates.
    tables:
      - name: dbt_nodes
        description: The nodes of every imported manifest and pushed baseline.
  - name: settings
    schema: raw
    description: What the settings say of prices and names.
    tables:
      - name: rates
      - name: client_rules

models:
  - name: int_node_names
    description: One row per platform and unique id, label or tag that names exactly one node.
  - name: int_daily_statement_costs
    description: One row per day and owner, with the cost of its statements.
  - name: int_hidden_invocations
    description: One row per day and session with redacted statements whose invocation is known.
  - name: int_node_statements
    description: The statements of dbt nodes, each with the run that it belongs to.
  - name: int_long_builds
    description: One row per day of each build that outlasts the margin of a window.
  - name: int_charges
    description: The part of each platform's bill that no statement takes.

unit_tests:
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
