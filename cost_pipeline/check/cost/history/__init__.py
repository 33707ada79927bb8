"""Pricing from what production was seen to cost."""
