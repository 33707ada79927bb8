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
      - name: team_rules
      - name: spread_rules
      - name: stage_rules

models:
  - name: int_node_names
    description: One row per platform and unique id, label, tag or relation that names exactly one node.
  - name: int_statements
    description: One row per statement and day, of every platform, with its node.
  - name: int_runs
    description: One row per day and dbt invocation or session, with where it wrote.
  - name: int_runners
    description: One row per project, principal, target and job that runs dbt, and whether it deploys.
  - name: int_run_stages
    description: Whether each run of dbt is production's, CI's or a developer's.
  - name: int_team_claims
    description: The teams that a rule, group, tag or owner gives to a node, job, resource or workload.
  - name: int_spenders
    description: One row per day and distinct spender, with its client, tags and team.
  - name: int_daily_statement_costs
    description: One row per day and spender, with the cost of its statements.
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
      - input: ref('int_statements')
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
      - {input: "ref('int_charges')", rows: []}
      - input: ref('int_node_statements')
        format: csv
        rows: |
          day,platform,node,run,is_incomplete,cost,gap
          2026-01-01,bigquery,model.a,first,false,1,
          2026-01-02,bigquery,model.a,first,false,2,
          2026-01-02,bigquery,model.a,second,false,4,
          2026-01-02,bigquery,model.a,second,false,,hidden_bytes
    expect:
      rows:
        - {day: 2026-01-01, invocation_id: first, statements: 2, cost: 3}
        - {day: 2026-01-02, invocation_id: second, statements: 2, cost: null}
