models:
  - name: fct_table_storage
    description: >
      One row per BigQuery table in the newest snapshot, with an estimate of its storage cost.
    columns:
      - name: platform
        data_type: string
        description: "`bigquery`."
      - name: relation
        data_type: string
        description: "`database.schema.table`, in lower case."
      - name: workload
        data_type: string
        description: The subject of its dataset, to which its storage is billed.
      - name: measured_on
        data_type: date
        description: The snapshot's date.
      - name: total_rows
        data_type: bigint
        description: Its rows.
      - name: bytes
        data_type: bigint
        description: Its logical bytes.
      - name: billing_model
        data_type: string
        description: Its dataset's, `logical` or `physical`; null if nothing tells.
      - name: currency
        data_type: string
        description: That of the newest bill.
      - name: monthly_cost
        data_type: decimal(28, 9)
        description: Under that model, at the bill's rate or else at your price; null if unknown.
      - name: last_modified_at
        data_type: timestamp
        description: Its last write.
      - name: is_streamed
        data_type: boolean
        description: Rows are streamed into its dataset, so it can change with no job.

  - name: dim_bigquery_datasets
    description: >
      One row per BigQuery dataset in the newest snapshot, priced under both billing models.
    columns:
      - name: account
        data_type: string
        description: Its project.
      - name: dataset
        data_type: string
        description: Its name.
      - name: region
        data_type: string
        description: Its location, in lower case.
      - name: measured_on
        data_type: date
        description: The snapshot's date.
      - name: billing_model
        data_type: string
        description: "`logical` or `physical`; null if nothing tells."
      - name: currency
        data_type: string
        description: That of the newest bill.
      - name: logical_bytes
        data_type: bigint
        description: The uncompressed size of its tables.
      - name: physical_bytes
        data_type: bigint
        description: Their compressed size, with time travel, fail-safe and deleted tables.
      - name: logical_cost
        data_type: decimal(28, 9)
        description: A month under logical billing; null if a price is unknown.
      - name: physical_cost
        data_type: decimal(28, 9)
        description: A month under physical billing; null if a price or a size is unknown.

  - name: fct_bigquery_slots
    description: >
      One row per billed BigQuery reservation and hour. Its pool is all the reservations of its
      administration project, region and edition. Amounts are shares; fct_costs has the exact ones.
    columns:
      - name: day
        data_type: date
        description: The billing day.
      - name: hour
        data_type: timestamp
        description: The start of the hour, in UTC.
      - name: reservation
        data_type: string
        description: "`admin-project:US.name`; the name is `unnamed` if no job or timeline tells it."
      - name: account
        data_type: string
        description: The administration project.
      - name: region
        data_type: string
        description: Its location, in lower case.
      - name: edition
        data_type: string
        description: "`STANDARD`, `ENTERPRISE`, `ENTERPRISE_PLUS` or `FLAT_RATE`."
      - name: currency
        data_type: string
        description: That of the bill.
      - name: sku
        data_type: string
        description: The SKU under which its jobs are listed that day.
      - name: prepaid_sku
        data_type: string
        description: The SKU under which its unused slots are listed.
      - name: baseline_slots
        data_type: double
        description: Its baseline; null without the reservation timeline.
      - name: max_slots
        data_type: bigint
        description: The most that the autoscaler may add; null without the timeline.
      - name: billed_baseline_slots
        data_type: double
        description: The slots that its pool was billed for in every hour of the day.
      - name: committed_slots
        data_type: double
        description: The slots that its pool is committed to.
      - name: payg_price
        data_type: double
        description: What a slot hour without a commitment cost that day; null if none was billed.
      - name: used_hours
        data_type: double
        description: The slot time of its jobs.
      - name: autoscaled_hours
        data_type: double
        description: The autoscaled slot time that they are charged for.
      - name: other_hours
        data_type: double
        description: The slot hours that jobs took from baselines and commitments.
      - name: used_cost
        data_type: double
        description: All that they are charged; null if the bill does not tell the capacity.
      - name: prepaid_cost
        data_type: double
        description: The part of that which a baseline or commitment bills anyway.
      - name: unused_hours
        data_type: double
        description: Its share of the pool's baselines and commitments that they did not use.
      - name: unused_price
        data_type: double
        description: The cost of one such hour.
      - name: list_ratio
        data_type: double
        description: The pool's cost at list prices, divided by its cost.
      - name: idle_share
        data_type: double
        description: The part of the unused hours that no other project used; null if the bill does not tell.
