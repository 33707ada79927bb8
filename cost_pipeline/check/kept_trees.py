"""Parse a baseline's SQL once, when it is stored, rather than in every check."""

from msgspec.structs import replace

from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.manifest.project import Project
from cost_pipeline.manifest.secrets import without_secrets
from cost_pipeline.sql.dialects import DIALECTS


def with_trees(project: Project, earlier: bytes, dialect: str | None) -> Project:
    """`earlier` are the trees of another baseline, from which unchanged SQL is taken."""
    # The unseen `is_incremental()` form is written from vars, which must be those that are stored.
    known = replace(without_secrets(project), trees=earlier)
    comparison = Comparison(known, known, dialect)
    if comparison.dialect not in DIALECTS:
        return project
    statements = (
        sql
        for uid, node in project.nodes.items()
        if node.resource_type in ("model", "snapshot") and node.language == "sql"
        for sql in comparison.statements.own("base", uid)
        if sql
    )
    return replace(project, trees=comparison.queries.keep(statements))
