models:
  - name: int_sessions
    columns:
      - name: session_id
        data_tests: [unique, not_null]
      - name: customer_id
        data_tests: [not_null]
