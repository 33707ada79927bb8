"""`why`, `savings`, alerts and the report, as people read them."""
