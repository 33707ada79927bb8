"""Read dbt's artifacts, of any version, into one small immutable `Project`.

`project.py` has the records and `load.py` fills them in. `jinja.py`, `template.py` and `sandbox.py`
read a model's Jinja without running dbt.
"""
