sources:
  - name: raw
    tables:
      - name: dbt_cloud_jobs
      - name: dbt_cloud_runs
      - name: dbt_cloud_builds

models:
  - name: stg_dbt_cloud__builds
    description: One row per dbt Cloud run, build step and node.
