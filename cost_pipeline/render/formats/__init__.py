"""The output formats. In each, what users named stays text."""
