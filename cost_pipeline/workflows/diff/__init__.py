"""Check the working tree against a git ref."""
