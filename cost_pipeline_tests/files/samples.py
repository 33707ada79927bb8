"""Small, good files of each kind that people write."""

PROJECT = {
    "stg": "select id, amount, day from {{ source('raw', 'orders') }}",
    "fct": "{{ config(materialized='table') }} select id, amount from {{ ref('stg') }}",
    "+fct": {"tags": ["finance"]},
    "people": "select id, tier from {{ source('raw', 'customers') }}",
    "seed:places": "code\nde\n",
}
SETTINGS = b"""\
check:
  fail_on: review
  acknowledge: [stg_orders]
  severity:
    - {rule: diverges, severity: info}
  cost:
    max_monthly_increase: 1250.5
    capacity_pricing: true
databricks:
  warehouse_id: 9fb603e9431ad73b
pipeline:
  first_day: 2025-03-14
report:
  title: Warehouse spend here
  currency: USD
alerts:
  digest: false
  budgets:
    - name: all
      monthly: 12000
      platform: bigquery
repositories:
  - name: a/b
    forge: gitlab
"""
CONTEXT = b"""\
joins:
  - name: by_id
    condition: fct.id = people.id
    owner: Finance team
metrics:
  - name: revenue
    model: fct
    expression: sum(amount)
    joins: [by_id]
virtual_tables:
  - name: v
    reads:
      people: [tier]
"""
