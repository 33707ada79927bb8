"""The data diff: compare a model's columns and rows on base and head, by running read-only queries
in the warehouse. Nothing is built. Start with `compare.py`."""
