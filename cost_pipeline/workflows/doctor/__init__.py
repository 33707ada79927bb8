"""Try each configured connection as the pipeline would, and say what is missing."""
