"""Databricks, through the Statement Execution API."""
