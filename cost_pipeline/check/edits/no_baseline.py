"""With no baseline, the nodes that git says changed are checked as if they were new."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from cost_pipeline.check.report import NotChecked
from cost_pipeline.manifest.graph import Graph
from cost_pipeline.manifest.macros import InputFinder
from cost_pipeline.manifest.project import RUNNABLE, Project


def touched_nodes(head: Project, files: Collection[str]) -> set[str]:
    """The nodes whose file changed, or that call a macro whose file did. `Project` keeps no path
    for a macro, so a macro is matched only if its file is named after it."""
    stems = {file.rpartition("/")[2].partition(".")[0] for file in files if "macros/" in file}
    macros = {uid for uid in head.macros if uid.rpartition(".")[2] in stems}
    finder = InputFinder(head.macros)
    return {
        uid
        for uid, node in head.nodes.items()
        if node.resource_type in RUNNABLE
        and (
            (node.package == head.name and node.path in files)
            or not macros.isdisjoint(finder.through_macros(node.macros).macros)
        )
    }


def stand_in_base(head: Project, touched: set[str]) -> Project:
    """A base to compare with: head, without the touched nodes and everything downstream of them."""
    gone = touched | Graph(head.nodes).descendants(touched)
    return replace(head, nodes={u: node for u, node in head.nodes.items() if u not in gone})


def unknowns(head: Project, touched: set[str], files: Collection[str]) -> Iterator[NotChecked]:
    message = "With no baseline, what it drops, what drifts and what it costs cannot be known."
    for uid in sorted(touched):
        if head.nodes[uid].resource_type != "test":
            yield NotChecked(node=uid, reason="no_baseline", message=message, cause=uid)
    placed = {head.nodes[uid].path for uid in touched if head.nodes[uid].resource_type != "test"}
    for file in sorted(set(files) - placed):
        if file.endswith((".sql", ".py", ".csv", ".yml", ".yaml", ".dbtignore")):
            message = "With no baseline, what this file's change or removal does cannot be known."
            yield NotChecked(node=file, reason="no_baseline", message=message, cause=file)
