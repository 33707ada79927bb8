"""Join projects where one declares as a source a relation that the other builds."""

from collections.abc import Iterable

from msgspec.structs import replace

from cost_pipeline.manifest.graph import Graph
from cost_pipeline.manifest.project import Consumer, Node, Project


def link(base: Project, head: Project, others: Iterable[Project]) -> tuple[Project, Project]:
    """Add other projects' readers to both sides, so that the check follows a change into them."""
    built = {
        node.relation.folded(): uid
        for uid, node in base.nodes.items()
        if node.relation and node.resource_type != "source" and uid in head.nodes
    }
    for other in others:
        joints = {
            uid: built[node.relation.folded()]
            for uid, node in other.nodes.items()
            if node.resource_type == "source" and node.relation and node.relation.folded() in built
        }
        nodes, consumers = _readers(other, joints, base.nodes.keys() | head.nodes.keys())
        base, head = (
            replace(side, nodes=side.nodes | nodes, consumers=consumers | side.consumers)
            for side in (base, head)
        )
    return base, head


def _readers(
    other: Project, joints: dict[str, str], taken: set[str]
) -> tuple[dict[str, Node], dict[str, Consumer]]:
    graph = Graph(other.nodes)
    readers = graph.descendants(joints)
    needed = (readers | graph.ancestors(readers)) & other.nodes.keys() - joints.keys()
    # Two projects that install one package share unique ids.
    names = joints | {uid: f"{uid}@{other.name}" for uid in needed & taken}
    nodes = {}
    for uid in sorted(needed):
        node = other.nodes[uid]
        # Its files, macros and vars are another project's, so none of ours can have changed it.
        nodes[names.get(uid, uid)] = replace(
            node,
            unique_id=names.get(uid, uid),
            parents=tuple(names.get(parent, parent) for parent in node.parents),
            attached_node=node.attached_node and names.get(node.attached_node, node.attached_node),
            path="",
            macros=(),
            raw_code="",
        )
    consumers = {
        uid: replace(
            consumer,
            path="",
            uses=tuple(replace(use, node=names.get(use.node, use.node)) for use in consumer.uses),
        )
        for uid, consumer in other.consumers.items()
        if any(use.node in readers or use.node in joints for use in consumer.uses)
    }
    return nodes, consumers
