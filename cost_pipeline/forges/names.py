"""What one dbt project's status, comment, jobs and artifacts are called on the forge."""

import re


def project_prefix(folder: str) -> str:
    """From the folder, which the base branch decides, not from anything in a manifest."""
    if folder == ".":
        return "cost-pipeline"
    return "cost-pipeline-" + re.sub(r"[^\w.]+", "-", folder)


def manifest_artifact(folder: str) -> str:
    return f"{project_prefix(folder)}-manifest"


def baseline_artifact(folder: str) -> str:
    return f"{project_prefix(folder)}-baseline"
