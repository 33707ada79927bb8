"""Read an existing dbt project, and write the settings and CI files that guard it."""
