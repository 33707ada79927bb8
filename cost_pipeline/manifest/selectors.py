"""dbt's node selection syntax: names, `+`, `@`, `tag:`, `path:` and the like."""

import re
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase

from cost_pipeline.errors import InputError
from cost_pipeline.manifest.graph import Graph, reachable
from cost_pipeline.manifest.project import Consumer, Node
from cost_pipeline.words import did_you_mean

_TERM = re.compile(
    r"(?P<at>@)?(?P<up>\d{0,9}\+)?(?:(?P<method>[\w.]+):)?(?P<value>.*?)(?P<down>\+\d{0,9})?"
)


def path_matches(path: str, pattern: str) -> bool:
    """The path is the file, lies in the folder, or fits the glob."""
    pattern = pattern.replace("\\", "/").removeprefix("./").rstrip("/")
    flat = pattern.replace("**/", "")
    return any(fnmatchcase(path, p) for p in (pattern, f"{pattern}/*", flat, f"{flat}/*"))


def _fqn_matches(node: Node, value: str) -> bool:
    dotted = (".".join(node.fqn), ".".join(node.fqn[1:]))
    names = (node.name, node.label, node.unique_id, f"{node.package}.{node.label}", *dotted)
    return any(fnmatchcase(name, value) for name in names) or any(
        name.startswith(f"{value}.") for name in dotted
    )


def _test_types(node: Node) -> tuple[str, ...]:
    if node.resource_type == "test":
        return "data", "generic" if node.test_name else "singular"
    return ("unit",) if node.resource_type == "unit_test" else ()


_CONSUMERS = ("exposure", "metric", "semantic_model", "saved_query")
_METHODS: dict[str, Callable[[Node, str], bool]] = {
    "fqn": _fqn_matches,
    "path": lambda node, value: path_matches(node.path, value),
    "file": lambda node, value: fnmatchcase(node.path.rpartition("/")[2], value),
    "tag": lambda node, value: any(fnmatchcase(tag, value) for tag in node.tags),
    "package": lambda node, value: fnmatchcase(node.package, value),
    "group": lambda node, value: node.group == value,
    "resource_type": lambda node, value: node.resource_type == value,
    "config.materialized": lambda node, value: node.config.materialized == value,
    "config.incremental_strategy": lambda node, value: node.config.incremental_strategy == value,
    "test_name": lambda node, value: fnmatchcase(node.test_name or "", value),
    "test_type": lambda node, value: value in _test_types(node),
    "unit_test": lambda node, value: bool(node.fixtures) and fnmatchcase(node.name, value),
    "source": lambda node, value: (
        node.resource_type == "source"
        and (fnmatchcase(node.label, value) or node.label.startswith(f"{value}."))
    ),
}


def select(
    nodes: Mapping[str, Node],
    selectors: Iterable[str],
    consumers: Mapping[str, Consumer] | None = None,
    *,
    strict: bool = True,
) -> set[str]:
    """Spaces join terms and commas intersect them. If `strict`, each term must match something."""
    groups = [group for selector in selectors for group in selector.split()]
    graph = Graph(nodes if groups else {})
    selected: set[str] = set()
    for group in groups:
        terms = [_term(nodes, consumers or {}, graph, term, strict) for term in group.split(",")]
        selected |= set.intersection(*terms)
    return selected


def _term(
    nodes: Mapping[str, Node],
    consumers: Mapping[str, Consumer],
    graph: Graph,
    term: str,
    strict: bool,
) -> set[str]:
    parts = _TERM.fullmatch(term)
    assert parts  # Every part of the pattern is optional.
    value = parts["value"]
    is_file = value.endswith((".sql", ".py", ".csv"))
    method = parts["method"] or ("path" if "/" in value else "file" if is_file else "fqn")
    if method in _CONSUMERS:
        names = {uid: uid.split(".")[1:3] for uid in consumers if uid.startswith(f"{method}.")}
        found = {u for u, n in names.items() if fnmatchcase(n[-1], value) or value == ".".join(n)}
        known = [name[-1] for name in names.values()]
    elif method in _METHODS:
        found = {uid for uid, node in nodes.items() if _METHODS[method](node, value)}
        known = [] if found else [node.label for node in nodes.values()]
    else:
        raise InputError(
            f"The selector `{term}` uses `{method}:`, which is not supported.",
            f"Use a name or one of {', '.join(f'{name}:' for name in (*_METHODS, *_CONSUMERS))}.",
        )
    if strict and not found:
        fix = did_you_mean(value, known) or "List the nodes with `dbt ls`."
        raise InputError(f"The selector `{term}` matches no node.", fix)
    if method in _CONSUMERS:
        is_upward = parts["up"] or parts["at"]
        return (
            found | _read_by(found, consumers, graph, _depth(parts["up"] or ""))
            if is_upward
            else found
        )
    if parts["at"]:
        found |= graph.descendants(found)
        return found | graph.ancestors(found)
    above = graph.ancestors(found, _depth(parts["up"])) if parts["up"] else set()
    below = graph.descendants(found, _depth(parts["down"])) if parts["down"] else set()
    return found | above | below


def _read_by(
    uids: set[str], consumers: Mapping[str, Consumer], graph: Graph, depth: int | None
) -> set[str]:
    """What these consumers are built on. Their models are one step up."""
    needed = uids | reachable(uids, lambda uid: consumers[uid].needs if uid in consumers else ())
    models = {use.node for uid in needed & consumers.keys() for use in consumers[uid].uses}
    return needed | models | (graph.ancestors(models, depth and depth - 1) if depth != 1 else set())


def _depth(operator: str) -> int | None:
    digits = operator.strip("+")
    return int(digits) if digits else None
