"""The rules. Each states a fact about the next run; the policy turns those into a verdict."""
