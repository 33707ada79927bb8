"""Find the nodes that a change edits, and why.

Two manifests differ in more than the pull request: CI compiles later, into another schema, and
often only some nodes. Most of this package removes those differences, so that what is left is the
change. Start with `edited_nodes.py`, then `statements.py`.
"""
