"""The services that we read: one folder each, behind the `Platform` record of `platform.py`."""
