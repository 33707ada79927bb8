models:
  - name: int_sessions
    columns:
      - name: session_id
        data_tests: [unique, not_null]
      - name: customer_id
        data_tests: [not_null]
      - name: channel
        data_tests:
          - not_null
          - accepted_values:
              name: known_int_sessions_channel
              arguments: {values: [direct, email, search, social]}
      - name: started_on
        data_tests: [not_null]
