"""What a dbt pull request will break and cost, and where every warehouse dollar went."""
