"""Estimate what a change costs, and hold that against the policy's limits. Start with
`price.py`."""
