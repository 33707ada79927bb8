"""Baselines, checks, open items and alerts sent."""
