models:
  - name: fct_dbt_cloud_runs
    description: >
      One row per dbt Cloud run, with what its builds cost in the warehouse.
    columns:
      - name: day
        data_type: date
        description: "The billing day: Pacific time on BigQuery, otherwise UTC."
      - name: run_id
        data_type: string
        description: The run.
      - name: job
        data_type: string
        description: "`dbt_cloud:ID`, the query's `job` tag or label, or `databricks:WORKSPACE/ID`."
      - name: status
        data_type: string
        description: How it ended.
      - name: started_at
        data_type: timestamp
        description: When it began, in UTC.
      - name: finished_at
        data_type: timestamp
        description: When it ended, in UTC.
      - name: git_sha
        data_type: string
        description: The commit that it built.
      - name: pull_request
        data_type: bigint
        description: The pull request of a CI run.
      - name: models_built
        data_type: bigint
        description: What the meter counts; null if its results are gone.
      - name: warehouse_cost
        data_type: decimal(28, 9)
        description: Null if its queries were not found, or the cost of one is unknown.
      - name: currency
        data_type: string
        description: The currency of the bill.

  - name: fct_dbt_cloud_meter
    description: >
      One row per day and dbt Cloud job: an estimate of the models-built bill, which is not in
      `fct_costs`.
    columns:
      - name: day
        data_type: date
        description: "The billing day: Pacific time on BigQuery, otherwise UTC."
      - name: job
        data_type: string
        description: "`dbt_cloud:ID`, the query's `job` tag or label, or `databricks:WORKSPACE/ID`."
      - name: models_built
        data_type: bigint
        description: The models built successfully.
      - name: billable_models
        data_type: double
        description: Those past the calendar month's allowance.
      - name: cost
        data_type: decimal(28, 9)
        description: In USD.
      - name: is_incomplete
        data_type: boolean
        description: The results of a run earlier in the month are gone, so these are lower bounds.
