"""Refuse manifests that cannot be checked, such as uncompiled ones or those of two unrelated
projects. Comparing them would give a verdict that means nothing."""

from cost_pipeline.errors import InputError
from cost_pipeline.manifest.project import RUNNABLE, Project
from cost_pipeline.sql.dialects import DIALECTS, dialect_for


def refuse_unusable(base: Project | None, head: Project, dialect: str | None) -> None:
    for side, project in (("head", head), ("base", base)):
        if project is None:
            continue
        if not any(node.resource_type in RUNNABLE for node in project.nodes.values()):
            raise InputError(f"The {side} manifest holds no models.", "Compile the dbt project.")
        if project.metadata.get("parse_only"):
            raise InputError(
                f"The {side} manifest holds no compiled SQL; `dbt parse` and `dbt ls` leave none.",
                "Run `dbt compile`, and no other dbt command after it.",
            )
    if base and base.nodes.keys().isdisjoint(head.nodes):
        raise InputError(
            f"The manifests have no node in common: base is `{base.name}`, head `{head.name}`.",
            "Give two compiles of one project.",
        )
    spoken = dialect or head.adapter or (base.adapter if base else "")
    if dialect_for(spoken) not in DIALECTS:
        raise InputError(
            f"The SQL dialect `{spoken}` is not supported." if spoken else "No adapter is named.",
            f"Pass --dialect with the nearest of {', '.join(DIALECTS)}.",
        )
