"""A dbt project in git: its files, policy, artifacts and baselines at each commit."""
