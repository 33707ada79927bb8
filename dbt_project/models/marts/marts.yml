models:
  - name: fct_costs
    description: >
      One row per day and owner. Apart from estimates, the rows of a day and platform add up to its
      bill.
    data_tests:
      - unique_rows:
          name: fct_costs_has_a_key
          description: No day and owner has two rows.
          arguments:
            key: [day, platform, account, product, resource, client, principal, project, node,
                  node_type, target, job, currency, basis, is_estimate, gap, workload, team,
                  team_rule, stage, sku, unit, invoice_month, tags, is_incomplete]
          config:
            where: day in (select day from raw.days where is_changed)
    columns:
      - &day
        name: day
        data_type: date
        description: "The billing day: Pacific time on BigQuery, otherwise UTC."
      - &platform
        name: platform
        data_type: string
        description: "`bigquery` or `databricks`."
      - &account
        name: account
        data_type: string
        description: The Google Cloud project or the Databricks workspace id.
      - &product
        name: product
        data_type: string
        description: Databricks' `billing_origin_product`; on BigQuery `analysis`, `reservation`, `storage` or `other`.
      - &resource
        name: resource
        data_type: string
        description: The warehouse, cluster, pipeline or app; on BigQuery the reservation, or else the region.
      - &client
        name: client
        data_type: string
        description: The tool that sent the query, such as `dbt`, `Looker` or `people`.
      - &principal
        name: principal
        data_type: string
        description: The user or service account.
      - &project
        name: project
        data_type: string
        description: The dbt project; null if no manifest, or more than one, has the node.
      - &node
        name: node
        data_type: string
        description: The dbt unique id.
      - &node_type
        name: node_type
        data_type: string
        description: "`model`, `test`, `snapshot` and so on."
      - &target
        name: target
        data_type: string
        description: The dbt target; null where the query's text is redacted.
      - &job
        name: job
        data_type: string
        description: "`dbt_cloud:ID`, the query's `job` tag or label, or `databricks:WORKSPACE/ID`."
      - &currency
        name: currency
        data_type: string
        description: The currency of the bill.
      - &basis
        name: basis
        data_type: string
        description: "`metered`, `allocated`, `idle` or `unattributed`."
      - &is_estimate
        name: is_estimate
        data_type: boolean
        description: Priced from the list or your rate, because no bill covers it.
      - &gap
        name: gap
        data_type: string
        description: "Why `cost` is null: `hidden_bytes`, `no_reservation_id`, `no_price` or `no_bill`."
      - &workload
        name: workload
        data_type: string
        description: "Who spent it: the dbt unique id, or else `TYPE:ID`, such as `job:17`. See `dim_workloads`."
      - &team
        name: team
        data_type: string
        description: Whose it is, in lower case; null if nobody's.
      - &team_rule
        name: team_rule
        data_type: bigint
        description: The place in `report.teams`, from 1, of the rule that gave the team; null if none did.
      - &stage
        name: stage
        data_type: string
        description: "Of dbt's spend: `production`, `ci`, `dev`, or `freshness` for a source's check."
      - &sku
        name: sku
        data_type: string
        description: What the bill calls the thing that was bought.
      - &unit
        name: unit
        data_type: string
        description: The unit of `quantity`.
      - &invoice_month
        name: invoice_month
        data_type: string
        description: "`YYYY-MM`. A late correction is on a later invoice than its day."
      - &tags
        name: tags
        data_type: string
        description: A JSON object of the tags and labels of the statement or job, its compute and its account, in lower case. The nearest wins.
      - &is_incomplete
        name: is_incomplete
        data_type: boolean
        description: The node also does work off the warehouse, whose cost could not be traced.
      - &cost
        name: cost
        data_type: decimal(28, 9)
        description: The share of the bill, after credits and discounts; null if unknown.
      - &list_cost
        name: list_cost
        data_type: decimal(28, 9)
        description: The same at list price; null if unknown, and for jobs in a reservation.
      - &prepaid_cost
        name: prepaid_cost
        data_type: decimal(28, 9)
        description: The part of `cost` that a commitment, a baseline or others' use would bill anyway; null if the platform does not tell.
      - &quantity
        name: quantity
        data_type: double
        description: "The share of the billed units: TiB, slot hours or DBUs."
      - name: builds
        data_type: bigint
        description: The builds that began that day.
      - &statements
        name: statements
        data_type: bigint
        description: How many statements ran.
      - name: failed_cost
        data_type: decimal(28, 9)
        description: The part of `cost` that went on failed and cancelled statements.
      - &usage_ms
        name: usage_ms
        data_type: bigint
        description: Slot time on BigQuery, execution time on Databricks.
      - &bytes
        name: bytes
        data_type: bigint
        description: Billed on BigQuery, read on Databricks.

  - name: fct_statement_costs
    description: >
      One row per statement and day, with its share of the bill or an estimate.
    data_tests:
      - unique_rows:
          name: fct_statement_costs_has_a_key
          description: No statement is counted twice on a day.
          arguments:
            key: [day, platform, account, resource, statement_id]
          config:
            where: day in (select day from raw.days where is_changed)
    columns:
      - *day
      - *platform
      - *account
      - *product
      - *resource
      - *client
      - *principal
      - *project
      - *node
      - *node_type
      - *target
      - *job
      - *currency
      - *basis
      - *is_estimate
      - *gap
      - *workload
      - *team
      - *team_rule
      - *stage
      - *sku
      - *unit
      - *invoice_month
      - *tags
      - *is_incomplete
      - name: statement_id
        data_type: string
        description: The job id or statement id.
      - name: invocation_id
        data_type: string
        description: The dbt invocation, where the query shows it.
      - name: session_id
        data_type: string
        description: The Databricks session; on BigQuery the script or job, if there is no invocation.
      - name: node_hint
        data_type: string
        description: The unique id, label or tag by which the query names its node.
      - name: statement_type
        data_type: string
        description: Such as `SELECT` or `MERGE`.
      - name: written_relation
        data_type: string
        description: The table that it wrote, in lower case.
      - name: query_digest
        data_type: string
        description: Equal for statements that ask the same thing; null if the answer may differ or that is unknown.
      - name: submitted_at
        data_type: timestamp
        description: When the request arrived.
      - &started_at
        name: started_at
        data_type: timestamp
        description: When it began, in UTC.
      - &ended_at
        name: ended_at
        data_type: timestamp
        description: When it ended, in UTC.
      - &is_failed
        name: is_failed
        data_type: boolean
        description: A statement failed or was cancelled.
      - *usage_ms
      - *bytes
      - &rows_written
        name: rows_written
        data_type: bigint
        description: Databricks only.
      - *quantity
      - *cost
      - *list_cost
      - *prepaid_cost

  - name: fct_builds
    description: >
      One row per dbt invocation and node, on the day that the build began. Its cost includes its
      share of the node's work off the warehouse, and is null if any part is unknown.
    data_tests:
      - unique_rows:
          name: fct_builds_has_a_key
          description: No build is counted twice.
          arguments:
            key: [day, platform, invocation_id, node]
          config:
            where: day in (select day from raw.days where is_changed)
    columns:
      - *day
      - *platform
      - *account
      - *product
      - *resource
      - *client
      - *principal
      - *project
      - *node
      - *node_type
      - *target
      - *job
      - *currency
      - *basis
      - *is_estimate
      - *gap
      - *workload
      - *team
      - *team_rule
      - *stage
      - *sku
      - *unit
      - *invoice_month
      - *tags
      - *is_incomplete
      - name: invocation_id
        data_type: string
        description: The dbt invocation or, failing that, the session.
      - *started_at
      - *ended_at
      - *statements
      - *is_failed
      - *usage_ms
      - *bytes
      - *rows_written
      - *cost
      - *list_cost
      - *prepaid_cost

  - name: dim_days
    description: >
      One row per day, platform and currency: the bill, and how far the ledger can be trusted.
    data_tests:
      - unique_rows:
          name: dim_days_has_a_key
          description: No day of a platform has two rows in one currency.
          arguments:
            key: [day, platform, currency]
    columns:
      - *day
      - *platform
      - *currency
      - name: bill
        data_type: decimal(28, 9)
        description: The billed amount; null if there is none.
      - name: cost
        data_type: decimal(28, 9)
        description: The ledger's total, estimates included.
      - name: estimated_cost
        data_type: decimal(28, 9)
        description: The part of `cost` that no bill covers.
      - name: compute_cost
        data_type: decimal(28, 9)
        description: The part of `cost` that queries could explain.
      - name: unattributed_compute
        data_type: decimal(28, 9)
        description: The part of `compute_cost` that none does.
      - name: has_unknown_cost
        data_type: boolean
        description: The total is incomplete.
      - name: has_history
        data_type: boolean
        description: Queries are known for the day.
      - name: history_fits_bill
        data_type: boolean
        description: "`unattributed_compute` is between -1% and 10% of `compute_cost`, or is a trifle."
      - name: status
        data_type: string
        description: "`final`; `provisional` where the bill may be partial; `estimate` with no billing export."
      - name: per_usd
        data_type: double
        description: "The bill's own rate: dollars are `cost / per_usd`. Null if it gives none."

  - name: dim_nodes
    description: >
      One row per dbt project and node, from every imported manifest and pushed baseline.
    data_tests:
      - unique_rows:
          name: dim_nodes_has_a_key
          description: No node of a project has two rows.
          arguments:
            key: [project, node]
    columns:
      - name: project
        data_type: string
        description: The dbt project.
      - *node
      - *node_type
      - name: name
        data_type: string
        description: The name that a person would type.
      - name: package
        data_type: string
        description: The dbt package.
      - name: path
        data_type: string
        description: The node's file.
      - name: materialized
        data_type: string
        description: The materialization.
      - &relation
        name: relation
        data_type: string
        description: "`database.schema.table`, in lower case."
      - name: parents
        data_type: varchar[]
        description: The unique ids that it depends on.
      - name: tags
        data_type: varchar[]
        description: Its tags.
      - name: group_name
        data_type: string
        description: Its dbt group.
      - name: owner
        data_type: string
        description: Its owner.
      - name: team
        data_type: string
        description: Its team today, by the settings and its definition. Spend with none may have one by its tags.
      - name: attached_node
        data_type: string
        description: For a test, the node tested.
      - name: test_name
        data_type: string
        description: The generic test, such as `unique`.
      - name: column_names
        data_type: varchar[]
        description: From the catalog, or else from YAML.
      - name: has_column_mapping
        data_type: boolean
        description: Delta column mapping is on.
      - name: is_exposed
        data_type: boolean
        description: An exposure or metric uses it.
      - name: is_current
        data_type: boolean
        description: It is in the project's newest manifest.

  - name: dim_workloads
    description: >
      One row per workload: what a person would name as the spender.
    columns:
      - *platform
      - *workload
      - name: kind
        data_type: string
        description: The node's type, or else such as `job`, `cluster`, `query` or `dataset`.
      - name: name
        data_type: string
        description: Its readable name. A query pattern is described by who runs it and what it reads and writes.
      - *project
      - name: team
        data_type: string
        description: The team that has most of its latest spend.
      - name: first_day
        data_type: date
        description: Its first day in the ledger.
      - name: last_day
        data_type: date
        description: Its last.

  - name: fct_activity
    description: >
      One row per day and workload, with what it did for its cost. Of a node, only production counts.
    columns:
      - *day
      - *platform
      - *workload
      - name: runs
        data_type: bigint
        description: A node's builds, a job's runs, an endpoint's requests, or else statements.
      - name: failed_runs
        data_type: bigint
        description: Those that failed; null if not known.
      - name: run_ms
        data_type: bigint
        description: How long they ran in all; of statements, their `usage_ms`.
      - &size
        name: size
        data_type: double
        description: Its machines or replicas, on average.
      - &size_name
        name: size_name
        data_type: string
        description: Its type of machine, or its warehouse's size.
      - *bytes
      - name: readers
        data_type: bigint
        description: The distinct principals behind it.
      - name: quantity
        data_type: double
        description: What it used of the unit on which it spent most.
      - *unit
      - name: unit_price
        data_type: double
        description: What one such unit cost.
      - *currency

  - name: fct_runs
    description: >
      One row per run that is not a statement, such as a job's run or a pipeline's update.
    columns:
      - *platform
      - *day
      - *account
      - *workload
      - name: run_id
        data_type: string
        description: The platform's id of the run.
      - *job
      - *resource
      - *started_at
      - *ended_at
      - name: is_failed
        data_type: boolean
        description: It failed or timed out.
      - *currency
      - *cost
      - *size
      - *size_name

  - name: fct_team_costs
    description: >
      One row per day and team, before and after `report.spread` shares out idle and common cost.
    columns:
      - *day
      - *platform
      - *currency
      - *team
      - name: direct_cost
        data_type: decimal(28, 9)
        description: Its rows of `fct_costs`.
      - name: spread_cost
        data_type: decimal(28, 9)
        description: What it received, less what it gave away. A day's add up to zero.
      - name: cost
        data_type: decimal(28, 9)
        description: The two together.

  - name: dim_resources
    description: >
      One row per warehouse or other compute resource, as last configured.
    columns:
      - *platform
      - name: resource
        data_type: string
        description: The warehouse id.
      - name: name
        data_type: string
        description: Its name.
      - name: warehouse_type
        data_type: string
        description: "`CLASSIC`, `PRO` or `SERVERLESS`."
      - name: warehouse_size
        data_type: string
        description: Such as `X_SMALL`.
      - name: min_clusters
        data_type: bigint
        description: The fewest clusters while it runs.
      - name: max_clusters
        data_type: bigint
        description: The most clusters.
      - name: auto_stop_minutes
        data_type: bigint
        description: How long it idles before it stops.
      - name: is_deleted
        data_type: boolean
        description: It no longer exists.
      - name: billing
        data_type: string
        description: "How it is paid for: `uptime`, `autoscaled`, `prepaid` or `metered`."
      - name: is_serverless
        data_type: boolean
        description: The platform provides its machines.

  - name: dim_platforms
    description: >
      One row per platform that has a bill.
    columns:
      - *platform
      - name: title
        data_type: string
        description: Its name in reports.
      - name: provider
        data_type: string
        description: The company that sells it.
      - name: time_zone
        data_type: string
        description: The zone in which its billing days begin.
      - name: compute_products
        data_type: varchar[]
        description: The products of its bill that statements should account for.
      - name: is_billed_by_uptime
        data_type: boolean
        description: Its statements share compute that is billed while it is up, busy or not.
      - name: shows_views
        data_type: boolean
        description: Its history records reads of views, and not only of the tables behind them.

  - name: dim_jobs
    description: >
      One row per dbt Cloud or Databricks job, as last configured.
    columns:
      - *job
      - name: name
        data_type: string
        description: Its name.
      - name: scheduler
        data_type: string
        description: "`dbt_cloud` or `databricks`."
      - name: job_type
        data_type: string
        description: Such as `scheduled` or `ci`.
      - name: target
        data_type: string
        description: Its dbt target.
      - name: cron
        data_type: string
        description: Its schedule, if that is on.
      - name: commands
        data_type: varchar[]
        description: Its dbt commands, with their selectors.
      - name: is_active
        data_type: boolean
        description: It has not been deleted.

  - name: fct_warehouse_timeline
    description: >
      One row per event of a warehouse that is billed by uptime, lasting until the next.
    columns:
      - *platform
      - name: resource
        data_type: string
        description: The warehouse id.
      - name: event_type
        data_type: string
        description: Such as `RUNNING` or `SCALED_UP`.
      - name: cluster_count
        data_type: bigint
        description: The clusters running.
      - *started_at
      - name: ended_at
        data_type: timestamp
        description: The next event; null for the last.

  - name: fct_uptime
    description: >
      One row per billed warehouse hour and stretch of it with one cluster count.
    columns:
      - *platform
      - *day
      - *account
      - name: resource
        data_type: string
        description: The warehouse id.
      - *started_at
      - *ended_at
      - name: cluster_count
        data_type: bigint
        description: Null for an hour with no events, which is one row.
      - *cost
      - *list_cost
      - *quantity
      - name: has_history
        data_type: boolean
        description: The query history covers the hour.

  - name: fct_idle_periods
    description: >
      One row per stretch of 30 seconds or more in which a warehouse ran nothing, cut at midnight.
    columns:
      - *platform
      - *day
      - name: resource
        data_type: string
        description: The warehouse id.
      - *currency
      - *started_at
      - *ended_at
      - *cost
      - name: ends_in_stop
        data_type: boolean
        description: The warehouse stopped at its end.

  - name: fct_reads
    description: >
      One row per day, relation, column and reader, from BigQuery's referenced tables and
      Databricks' lineage.
    columns:
      - *day
      - *platform
      - *account
      - *relation
      - name: column_name
        data_type: string
        description: Null for the table as a whole, and always on BigQuery.
      - *client
      - *principal
      - name: reader_node
        data_type: string
        description: The dbt node that read it, if one did.
      - name: entity_type
        data_type: string
        description: Such as `DASHBOARD_V3` or `NOTEBOOK`.
      - name: entity_id
        data_type: string
        description: That dashboard, notebook or job.
      - *project
      - *workload
      - *stage
      - name: reads
        data_type: bigint
        description: The statements that read it.

  - name: fct_writes
    description: >
      One row per day, relation and writer.
    columns:
      - *day
      - *platform
      - *relation
      - *project
      - *node
      - *target
      - *client
      - *workload
      - *stage
      - name: writes
        data_type: bigint
        description: The statements that wrote to it.
      - name: written_at
        data_type: timestamp[]
        description: When they did, in UTC, but for those known to have changed nothing.

  - name: fct_read_coverage
    description: >
      One row per account and grain for which `fct_reads` knows anything. Outside it, no reads means
      unknown.
    columns:
      - *platform
      - *account
      - name: grain
        data_type: string
        description: "`table` or `column`."
      - &first_day
        name: first_day
        data_type: date
        description: The first day seen.
      - &last_day
        name: last_day
        data_type: date
        description: The last day seen.
      - name: days
        data_type: bigint
        description: The days with any read.
      - name: shows_views
        data_type: boolean
        description: Reads of views are recorded.

  - name: fct_unpriced_usage
    description: >
      One row per SKU that has usage and no price. Its cost is null in the ledger, never zero.
    columns:
      - *platform
      - name: sku
        data_type: string
        description: The SKU; on BigQuery the product and region.
      - name: unit
        data_type: string
        description: Its unit.
      - name: quantity
        data_type: double
        description: The units used.
      - *first_day
      - *last_day
