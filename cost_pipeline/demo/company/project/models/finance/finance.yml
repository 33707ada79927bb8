models:
  - name: fct_orders
    columns:
      - name: order_id
        data_tests: [unique]
  - name: dim_customers
    columns:
      - name: customer_id
        data_tests: [unique]

exposures:
  - name: revenue_dashboard
    type: dashboard
    owner: {name: Finance, email: finance@example.com}
    depends_on: ["ref('fct_daily_revenue')"]
