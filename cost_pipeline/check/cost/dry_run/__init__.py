"""Pricing from BigQuery's dry runs."""
