"""Map the relation names in head's manifest to the names that production uses.

CI compiles into a schema of its own, so head says `db.pr_42.orders` where base says
`db.prod.orders`. A node on both sides keeps base's name, unless the change moves it. For a new node
the schema is inferred: if most of the models in `pr_42` are in `prod` in base, so is the new one.
"""

import functools
import re
from collections import Counter, defaultdict

from cost_pipeline.manifest.project import Node, Project, Relation

_Place = tuple[str, str]
"""A database and a schema."""


class ProductionNames:
    def __init__(self, base: Project, head: Project) -> None:
        self._base, self._head = base, head
        # Base may be a different project that shares a package with head. Each project chooses the
        # package's schemas itself, so a difference between them is no move.
        self._same_project = base.name == head.name

    @functools.cached_property
    def same_target(self) -> bool:
        """Both sides build into the same schemas."""
        return all(ours == theirs for ours, theirs in self._places.items())

    def predecessor(self, uid: str) -> Node | None:
        """The node in base, or the removed one whose relation this node takes over."""
        if uid in self._base.nodes:
            return self._base.nodes[uid]
        node = self._head.nodes.get(uid)
        if node is None or node.relation is None or node.resource_type == "source":
            return None
        return self._vacated.get(self._in_production(node.relation).folded())

    def moved(self, old: Node, new: Node) -> bool:
        """Whether the change gives the node a new database, schema or alias. A name that differs
        only because CI has another target does not count."""
        if old.relation is None or new.relation is None:
            return False
        renamed = old.relation.identifier.lower() != new.relation.identifier.lower()
        if old.relation.folded() == new.relation.folded() or old.unique_id != new.unique_id:
            return False
        if not self._same_project:
            return False
        sources = old.placement_source, new.placement_source
        if new.resource_type == "source":
            is_rewritten = self.same_target if None in sources else sources[0] != sources[1]
            return renamed or is_rewritten
        is_placed = old.placement != new.placement and (None in sources or len({*sources}) > 1)
        return is_placed or (renamed and self.same_target)

    def production_relation(self, uid: str) -> Relation | None:
        """The relation that holds the node's data today, or that will once it is built."""
        old, new = self.predecessor(uid), self._head.nodes.get(uid)
        if old and old.relation and not (new and self._is_repointed_source(old, new)):
            return old.relation
        if new is None or new.relation is None:
            return None
        return new.relation if new.resource_type == "source" else self._in_production(new.relation)

    def production_name(self, uid: str) -> str | None:
        relation = self.production_relation(uid)
        for node in (self.predecessor(uid), self._head.nodes.get(uid)):
            if node and node.relation == relation:
                return node.relation_name
        node = self._head.nodes.get(uid)
        if not (node and node.relation and node.relation_name and relation):
            return None
        name = node.relation_name
        for ours, theirs in zip(node.relation.parts[:2], relation.parts[:2], strict=True):
            name = _swap(name, {ours: theirs}, count=1) if ours else name
        return name

    def in_production_names(self, sql: str, uids: list[str]) -> str:
        """Rewrite head's SQL, which may name any of `uids`."""
        names = {}
        for uid in uids:
            node = self._head.nodes.get(uid)
            theirs = self.production_name(uid) if node and node.relation_name else None
            if node and node.relation_name and theirs and theirs != node.relation_name:
                names[node.relation_name] = theirs
        return _swap(sql, names)

    def _is_repointed_source(self, old: Node, new: Node) -> bool:
        return new.resource_type == "source" and self.moved(old, new)

    def _in_production(self, relation: Relation) -> Relation:
        place = self._places.get(relation.parts[:2])
        if place is None:
            # A new custom schema: dbt names it after the target's own schema.
            prefixes = [p for p in self._places if relation.schema.startswith(f"{p[1]}_")]
            ours = min(prefixes, key=lambda prefix: len(prefix[1]), default=relation.parts[:2])
            database, schema = self._places.get(ours, ours)
            place = database, schema + relation.schema[len(ours[1]) :]
        return Relation(*place, relation.identifier)

    @functools.cached_property
    def _places(self) -> dict[_Place, _Place]:
        """For each of head's schemas, where most of its nodes are in base."""
        votes: dict[_Place, Counter[_Place]] = defaultdict(Counter)
        for uid, new in self._head.nodes.items():
            old = self._base.nodes.get(uid) if new.relation else None
            if old and old.relation and new.relation and new.resource_type != "source":
                is_placed = self._same_project and old.placement != new.placement
                if not (is_placed and old.placement_source != new.placement_source):
                    votes[new.relation.parts[:2]][old.relation.parts[:2]] += 1
        return {place: counts.most_common(1)[0][0] for place, counts in votes.items()}

    @functools.cached_property
    def _vacated(self) -> dict[Relation, Node]:
        return {
            node.relation.folded(): node
            for uid, node in self._base.nodes.items()
            if node.relation and uid not in self._head.nodes and node.resource_type != "source"
        }


def _swap(text: str, names: dict[str, str], count: int = 0) -> str:
    if not names:
        return text
    if all(name[0] in '`"' and name[-1] in '`"' for name in names):
        # A quoted name cannot match part of a longer name, so the slower regex is not needed.
        for ours, theirs in names.items():
            text = text.replace(ours, theirs)
        return text
    choices = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(rf"(?<![\w$])(?:{choices})(?![\w$])", lambda m: names[m[0]], text, count=count)
