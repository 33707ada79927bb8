"""Predict what a change to a dbt project does to the next production run, and what it costs.

Start with `run.py`. "Base" is the project as production runs it, and "head" is the project with the
change. A `uid` is a dbt unique id, and a column's `key` is its name in lower case. Nothing here
opens a file or a connection: the caller passes in the two projects and any warehouse client.
"""
