"""A check's or a diff's result."""
