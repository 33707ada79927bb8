"""Exports and pulls, loaded into source tables."""
