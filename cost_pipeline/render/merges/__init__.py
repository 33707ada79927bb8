"""What a merge stored, and what it left for people to do."""
