"""Seeded synthetic bills: a workload, and what each platform would record and charge for it."""
