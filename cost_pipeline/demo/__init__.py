"""A synthetic sample company, and the tour of the product over it."""
