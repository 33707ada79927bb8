sources:
  - name: raw
    tables:
      - name: customers
      - name: orders
      - name: payments
      - name: page_views
      - name: app_events

models:
  - name: stg_app_events
    columns:
      - name: event_id
        data_tests: [unique, not_null]
