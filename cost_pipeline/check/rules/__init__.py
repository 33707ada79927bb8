"""The rules. Each reads the forecasts and reports findings; `verdict.py` then applies the policy.

`rule.py` shows how a rule is declared, and `registry.py` lists them all.
"""
