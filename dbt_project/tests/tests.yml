data_tests:
  - name: ledger_adds_up_to_the_bill
    description: Estimates aside, each day's rows equal that day's bill to the cent.
  - name: unattributed_compute_is_small
    description: On every settled day, queries and idle time explain nine tenths of the compute.
  - name: usage_has_a_price
    description: Everything that was used has a price. Without one, the total is incomplete.
