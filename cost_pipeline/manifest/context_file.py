"""Joins, metrics and virtual tables that are kept outside dbt, declared in YAML."""

import re
from dataclasses import dataclass

from msgspec.structs import replace

from cost_pipeline.errors import InputError
from cost_pipeline.manifest.project import Consumer, Project, Use
from cost_pipeline.settings.sources import parse_own_yaml, validate

_DOTTED = re.compile(r"'[^']*'|\b([^\W\d]\w*(?:\.\w+)++)(?!\s*\()")


@dataclass(frozen=True)
class _Join:
    name: str
    condition: str
    owner: str | None = None


@dataclass(frozen=True)
class _Metric:
    name: str
    model: str
    expression: str
    joins: tuple[str, ...] = ()
    owner: str | None = None


@dataclass(frozen=True)
class _VirtualTable:
    name: str
    reads: dict[str, tuple[str, ...]]
    owner: str | None = None


@dataclass(frozen=True)
class _Declarations:
    joins: tuple[_Join, ...] = ()
    metrics: tuple[_Metric, ...] = ()
    virtual_tables: tuple[_VirtualTable, ...] = ()


def with_context(projects: list[Project], content: bytes, origin: str) -> list[Project]:
    """Add the file's consumers to each project. A model that the file names has to exist in only
    one of them, since the change may add or remove it."""
    declared = validate(_Declarations, parse_own_yaml(content, origin), origin)
    nodes = (node for project in projects for node in project.nodes.values())
    known = {node.label.lower(): node.unique_id for node in nodes if node.resource_type != "test"}
    virtual = {
        table.name.lower(): f"virtual_table.context.{table.name}"
        for table in declared.virtual_tables
    }

    def reads_in(condition: str) -> list[tuple[str, str]]:
        """Each `model.column`, where a model may hold a dot and a column may have fields."""
        found = []
        for name in filter(None, _DOTTED.findall(re.sub(r'["`]', "", condition))):
            parts = name.split(".")
            size = 2 if parts[2:] and ".".join(parts[:2]).lower() in known else 1
            found.append((".".join(parts[:size]), parts[size]))
        return found

    def consumer(
        kind: str, name: str, owner: str | None, reads: list[tuple[str, str]], needs: list[str]
    ) -> Consumer:
        uses = []
        for model, expression in reads:
            if model.lower() in virtual:
                needs.append(virtual[model.lower()])
            elif model.lower() in known:
                uses.append(Use(known[model.lower()], expression))
            else:
                raise InputError(
                    f"In {origin}, `{name}` names `{model}`, which is not in the project.",
                    "Give a model's name, `model.v2`, `source.table`, or a virtual table.",
                )
        if not reads:
            raise InputError(
                f"In {origin}, `{name}` reads no model, so nothing would protect it.",
                "Write a join's columns as `model.column`, and give a virtual table its `reads`.",
            )
        uid = f"{kind}.context.{name}"
        return Consumer(uid, kind, name, origin, owner, uses=tuple(uses), needs=tuple(needs))

    consumers = [
        consumer("join", join.name, join.owner, reads_in(join.condition), [])
        for join in declared.joins
    ]
    for metric in declared.metrics:
        if unknown := set(metric.joins) - {join.name for join in declared.joins}:
            raise InputError(
                f"In {origin}, `{metric.name}` uses the join `{min(unknown)}`, which is not there.",
                "Declare it under `joins`.",
            )
        joins = [f"join.context.{name}" for name in metric.joins]
        reads = [(metric.model, metric.expression)]
        consumers.append(consumer("metric", metric.name, metric.owner, reads, joins))
    for table in declared.virtual_tables:
        reads = [(model, c) for model, columns in table.reads.items() for c in columns or [""]]
        consumers.append(consumer("virtual_table", table.name, table.owner, reads, []))
    added: dict[str, Consumer] = {}
    for each in consumers:
        if added.setdefault(each.unique_id, each) is not each:
            raise InputError(f"In {origin}, `{each.name}` is declared twice.", "Rename one.")
    return [replace(project, consumers=project.consumers | added) for project in projects]
