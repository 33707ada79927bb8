name: shop
profile: shop

flags:
  send_anonymous_usage_stats: false

models:
  shop:
    +materialized: table
    staging:
      +materialized: view
    finance:
      +group: finance
    marketing:
      +group: marketing
    product:
      +group: product
