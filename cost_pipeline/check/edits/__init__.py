"""What a change edits, and why."""
