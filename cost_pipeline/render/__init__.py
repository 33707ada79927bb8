"""Results as text, Markdown, JSON and HTML. Decides nothing."""
