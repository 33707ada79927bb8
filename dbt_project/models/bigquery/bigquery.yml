sources:
  - name: raw
    tables:
      - name: bigquery_jobs
      - name: bigquery_billing
      - name: bigquery_reservations
      - name: bigquery_commitments
      - name: bigquery_storage
      - name: bigquery_dataset_options

models:
  - name: stg_bigquery__jobs
    description: One row per job, with dbt's comment and the labels read.
  - name: stg_bigquery__billing
    description: One row per line of the bill for a BigQuery service, net of its credits.
  - name: int_bigquery__bill_lines
    description: The bill by day, SKU and dataset, and for slots by hour. Of two exports, one counts.
  - name: int_bigquery__pools
    description: One row per day, project and region that is billed for queries or for slots.
  - name: int_bigquery__unnamed_slots
    description: One row per day, project and region with slots, on jobs that name no reservation.
  - name: int_bigquery__jobs
    description: One row per finished job, with the reservation that it ran on, if any.
  - name: int_bigquery__job_hours
    description: One row per job on slots and hour in which it ran.
  - name: int_bigquery__baselines
    description: The most baseline slots that each project and region shows in the timeline.
  - name: int_bigquery__statements
    description: One row per finished job and day, priced from the bill or estimated.
  - name: int_bigquery__charges
    description: What jobs leave of the bill, by dataset, reservation or other spender.
  - name: int_bigquery__tables
    description: One row per table of the newest snapshot, priced under both billing models.
