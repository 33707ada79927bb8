"""Dagster wiring: assets, checks, schedules, sensors and resources over the workflows."""
