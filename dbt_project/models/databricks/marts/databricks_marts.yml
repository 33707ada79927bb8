models:
  - name: fct_databricks_job_runs
    description: >
      One row per Databricks job run, on the day that it began. A run that lasts over two more days
      has no end and no cost.
    columns:
      - {name: day, data_type: date, description: "The UTC day."}
      - {name: account, data_type: varchar, description: "The workspace."}
      - {name: workload, data_type: varchar, description: "`job:ID`, or `job:NAME` for a one-time run."}
      - {name: job_id, data_type: varchar, description: "A one-time run has a new one each time."}
      - {name: run_id, data_type: varchar, description: "The run."}
      - {name: is_one_time, data_type: boolean, description: "It was submitted, as Airflow does, and has no saved job."}
      - {name: started_at, data_type: timestamp, description: "UTC."}
      - {name: ended_at, data_type: timestamp, description: "UTC."}
      - {name: is_failed, data_type: boolean, description: "It failed or timed out."}
      - {name: is_retry, data_type: boolean, description: "Databricks started it to retry another."}
      - {name: retried_share, data_type: double, description: "The share of its tasks' time that went to attempts which failed and were run again."}
      - {name: cost, data_type: "decimal(28, 9)", description: "Billed to the run, in USD. Null on an all-purpose cluster."}
      - {name: size, data_type: bigint, description: "The machines of its largest fixed-size cluster, driver included."}
      - {name: size_name, data_type: varchar, description: "Their node type."}
      - {name: all_purpose_cluster, data_type: varchar, description: "The all-purpose cluster that its tasks used most."}
      - {name: on_cluster_from, data_type: timestamp, description: "When its first task there began."}
      - {name: on_cluster_until, data_type: timestamp, description: "When its last task there ended."}

  - name: fct_databricks_hours
    description: >
      One row per all-purpose cluster or serving endpoint and billed hour.
    columns:
      - {name: day, data_type: date, description: "The UTC day."}
      - {name: account, data_type: varchar, description: "The workspace."}
      - {name: workload, data_type: varchar, description: "The cluster or endpoint."}
      - {name: started_at, data_type: timestamp, description: "The hour's start, UTC."}
      - {name: cost, data_type: "decimal(28, 9)", description: "Billed, in USD, without an endpoint's charge for starting."}
      - {name: cost_as_job, data_type: double, description: "Estimated: the same machines as a job cluster. Null with no price for that."}

  - name: fct_databricks_machines
    description: >
      One row per classic cluster and ten minutes in which it was up.
    columns:
      - {name: day, data_type: date, description: "The UTC day."}
      - {name: workload, data_type: varchar, description: "Who pays for the cluster."}
      - {name: cluster_id, data_type: varchar, description: "The cluster."}
      - {name: started_at, data_type: timestamp, description: "UTC."}
      - {name: machine_minutes, data_type: bigint, description: "Summed over its driver and workers."}
      - {name: workers, data_type: bigint, description: "As configured. Null if it autoscales."}
      - {name: worker_type, data_type: varchar, description: "The workers' node type."}
      - {name: driver_type, data_type: varchar, description: "The driver's node type."}
      - {name: peak_cpu_percent, data_type: double, description: "The busiest minute of any machine."}
      - {name: worker_cpu_percent, data_type: double, description: "The workers' mean, with their waits for disk."}
      - {name: worker_memory_percent, data_type: double, description: "The fullest minute of any worker."}
      - {name: worker_swap_percent, data_type: double, description: "The same, of swap."}

  - name: fct_databricks_requests
    description: >
      One row per serving endpoint and ten minutes with a request. Only endpoints with usage
      tracking have rows.
    columns:
      - {name: day, data_type: date, description: "The UTC day."}
      - {name: account, data_type: varchar, description: "The workspace."}
      - {name: workload, data_type: varchar, description: "The endpoint."}
      - {name: requests, data_type: bigint, description: "How many."}
      - {name: first_request_at, data_type: timestamp, description: "UTC."}
      - {name: last_request_at, data_type: timestamp, description: "UTC."}

  - name: dim_databricks_compute
    description: >
      One row per all-purpose cluster or serving endpoint, as last configured.
    columns:
      - {name: workload, data_type: varchar, description: "The cluster or endpoint."}
      - {name: account, data_type: varchar, description: "The workspace."}
      - {name: changed_at, data_type: timestamp, description: "When it was last changed, UTC."}
      - {name: is_deleted, data_type: boolean, description: "It no longer exists."}
      - {name: size, data_type: bigint, description: "A fixed-size cluster's machines, or an endpoint's highest concurrency."}
      - {name: stops_after_minutes, data_type: bigint, description: "A cluster's auto-termination. 0 or null is never."}
      - {name: min_concurrency, data_type: bigint, description: "An endpoint's lowest concurrency. With 0 it scales to zero."}
