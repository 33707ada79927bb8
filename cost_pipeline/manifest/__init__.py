"""dbt artifacts of any version, as one small immutable `Project`."""
