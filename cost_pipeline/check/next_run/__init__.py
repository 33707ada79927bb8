"""What dbt will do with the edits on the next production run."""
