"""A generated case as data, so that an edit is a small mutation.

SQL fragments hold three marks, which `render` spells out in the node's style: `@a.name` is a
column of a step's input and `@b.name` one of its joined relation (`@!a.name` is always qualified),
`<<name>>` is a relation, and `cast[value|type]` is a cast.
"""

import re
from dataclasses import dataclass, field

KEY = "event_id"
TIME = "loaded_at"
DAY = f"cast[@!a.{TIME}|date]"
PREVIOUS = ""


@dataclass
class Item:
    sql: str
    name: str
    grouped: bool = False


@dataclass
class Star:
    side: str
    exclude: list[str] = field(default_factory=list)
    replace: list[Item] = field(default_factory=list)
    rename: list[tuple[str, str]] = field(default_factory=list)


@dataclass
class Join:
    relation: str
    kind: str
    using: bool
    key: str = KEY
    also: str = ""
    """A further condition, for a join with ON."""


@dataclass
class Step:
    """One SELECT, over a relation or over the step before it."""

    source: str
    items: list[Item | Star] = field(default_factory=list)
    join: Join | None = None
    where: list[str] = field(default_factory=list)
    group: list[str] = field(default_factory=list)
    having: str = ""
    qualify: str = ""
    order: str = ""
    distinct: bool = False
    union: "Step | None" = None
    operator: str = "union all"
    new_rows: str = ""
    """The condition under `is_incremental()`."""

    @property
    def named(self):
        return [item for item in self.items if isinstance(item, Item)]

    @property
    def stars(self):
        return [item for item in self.items if isinstance(item, Star)]


@dataclass
class Style:
    """Choices that never change what a query means."""

    nested: bool
    imports: bool
    qualified: bool
    quoted: bool
    upper: bool
    one_line: bool
    colon_casts: bool
    parentheses: bool
    long_joins: bool
    flipped_joins: bool
    final_select: bool
    comment: str
    aliases: tuple[str, str]
    cte: str
    group_by: str


@dataclass
class UnitTest:
    given: dict[str, list[dict]]
    expect: list[dict]


@dataclass
class Node:
    name: str
    kind: str
    """A materialization, `snapshot` or `seed`."""
    steps: list[Step] = field(default_factory=list)
    style: Style | None = None
    config: dict = field(default_factory=dict)
    rows: list[dict] = field(default_factory=list)
    version: int | None = None
    pinned: bool = False
    """Whether it reads version 1 of a versioned parent, and not the latest."""
    contract: dict[str, str] = field(default_factory=dict)
    tests: list[tuple[str, str | dict]] = field(default_factory=list)
    assertion: str = ""
    """A condition that no row meets, for a singular test."""
    unit_test: UnitTest | None = None
    described: dict[str, str] = field(default_factory=dict)
    folder: str = "core"

    @property
    def label(self):
        return f"{self.name}_v{self.version}" if self.version else self.name

    @property
    def selects(self):
        return [select for step in self.steps for select in (step, step.union) if select]

    @property
    def parents(self):
        names = [step.source for step in self.selects]
        names += [step.join.relation for step in self.selects if step.join]
        names += re.findall(r"<<(\w+)>>", repr(self.steps))
        return [name for name in dict.fromkeys(names) if name != PREVIOUS]


@dataclass
class Case:
    name: str
    nodes: list[Node] = field(default_factory=list)
    macros: dict[str, str] = field(default_factory=dict)
    """Bodies, over one argument called `value`."""
    variables: dict[str, int] = field(default_factory=dict)
    latest: dict[str, int] = field(default_factory=dict)

    @property
    def queries(self):
        return [node for node in self.nodes if node.kind != "seed"]

    @property
    def models(self):
        return [node for node in self.queries if node.kind != "snapshot"]

    def node(self, label):
        return next(node for node in self.nodes if node.label == label)

    def descendants(self, node):
        names, found = {node.name}, []
        for other in self.nodes:
            if names.intersection(other.parents):
                names.add(other.name)
                found.append(other)
        return found


def substitute(value, pattern, replacement):
    """Rewrite every string inside `value`. Dataclasses change in place."""
    if isinstance(value, str):
        return re.sub(pattern, replacement, value)
    if isinstance(value, list | tuple):
        return type(value)(substitute(part, pattern, replacement) for part in value)
    if isinstance(value, dict):
        return dict(substitute(list(value.items()), pattern, replacement))
    if isinstance(value, Item | Star | Join | Step | UnitTest | Node):
        vars(value).update(
            {name: substitute(part, pattern, replacement) for name, part in vars(value).items()}
        )
    return value
