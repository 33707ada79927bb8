"""What a check prices a change with: dry runs, usage history and plain SQL files."""
