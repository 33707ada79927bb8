"""Refuse a dbt project that has the name of a stored one but hardly any of its models.

The store tells projects apart by name, so two unrelated projects that are both called `analytics`
would be mixed up.
"""

from collections.abc import Iterable

from cost_pipeline.errors import InputError
from cost_pipeline.manifest.project import Project

RENAME = "Give each project a `name` of its own in dbt_project.yml."
_FEWEST_MODELS_TO_TELL = 4
_LEAST_SHARED = 0.25


def refuse_unrelated(project: Project, stored: Iterable[str], if_same: str) -> None:
    """`stored` holds the unique ids known under the project's name. `if_same` ends the error's
    advice, for the case that it is the same project after all."""
    ours, theirs = (
        {uid for uid in ids if uid.startswith(f"model.{project.name}.")}
        for ids in (project.nodes, stored)
    )
    smaller = min(len(ours), len(theirs))
    if smaller >= _FEWEST_MODELS_TO_TELL and len(ours & theirs) < smaller * _LEAST_SHARED:
        raise InputError(
            f"The store holds another dbt project named `{project.name}`, which shares "
            f"{len(ours & theirs)} of these {len(ours)} models.",
            f"{RENAME} If it is the same project, {if_same}.",
        )
