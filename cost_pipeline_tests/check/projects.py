"""Small synthetic dbt projects, compiled with Jinja alone so that any adapter can be tried.

A project is a dict. `name: sql` is a model; `test:name`, `snapshot:name` and `macro:name` are what
they say; `seed:name` holds CSV; `+name` is merged into that node's manifest entry; `vars` and the
manifest's other sections (`metrics`, `unit_tests`, ...) go under `@vars`, `@metrics` and so on.
"""

import hashlib
import json
from types import SimpleNamespace

import jinja2
import yaml

from cost_pipeline.check.run import run_check
from cost_pipeline.manifest.context_file import with_context
from cost_pipeline.manifest.load import load_project
from cost_pipeline.settings.policy import Policy

SOURCES = {
    "orders": "id bigint, customer_id bigint, status text, amount bigint, day date",
    "customers": "id bigint, name text, tier text",
}
FILTER = "{% if is_incremental() %} where day > (select max(day) from {{ this }}) {% endif %}"
_DBT_UTILS = [
    f"dbt_utils.{n}" for n in ("star", "union_relations", "get_filtered_columns_in_relation")
]
_LISTS_COLUMNS = "{{ adapter.get_columns_in_relation(relation) }}"
_FOLDERS = {"model": "models", "test": "tests", "snapshot": "snapshots", "seed": "seeds"}


def config(**settings):
    return "{{ config(" + ", ".join(f"{k}={v!r}" for k, v in settings.items()) + ") }}\n"


def incremental(sql, filtered=True, **settings):
    return config(materialized="incremental", **settings) + sql + ("\n" + FILTER) * filtered


def write_project(folder, files, *, adapter="duckdb", schema="prod", only=None, **options):
    """Write the project and its target folder. `only` names the nodes that a Slim CI compiles."""
    quote = "`" if adapter in ("bigquery", "databricks") else '"'
    nodes = {
        name: (kind or "model", text)
        for (kind, _, name), text in ((key.rpartition(":"), text) for key, text in files.items())
        if name[0] not in "+@" and kind != "macro"
    }
    macros = {key[6:]: text for key, text in files.items() if key.startswith("macro:")}
    compiler = SimpleNamespace(
        nodes=nodes,
        macros=macros,
        vars=files.get("@vars", {}),
        relation=lambda *parts: ".".join(f"{quote}{part}{quote}" for part in ("db", *parts)),
        schema_of=lambda name: schema if only is None or name in only else "prod",
        exists=schema == "prod",
        globals=options.get("globals", {}),
    )
    entries = {}
    for name, (kind, text) in nodes.items():
        entry = _entry(compiler, name, kind, text, schema) | files.get(f"+{name}", {})
        if only is not None and name not in only:
            entry.pop("compiled_code", None)
        entries[f"{kind}.shop.{name}"] = entry
        _write(folder / entry["original_file_path"], text)
    for name, text in macros.items():
        _write(folder / f"macros/{name}.sql", text)
    manifest = {
        "metadata": {
            "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
            "dbt_version": options.get("dbt_version", "1.11.0"),
            "generated_at": options.get("generated_at", "2026-03-01T10:00:00Z"),
            "project_name": "shop",
            "adapter_type": adapter,
        },
        "nodes": {uid: e for uid, e in entries.items() if e["config"].get("enabled", True)},
        "disabled": {u: [e] for u, e in entries.items() if not e["config"].get("enabled", True)},
        "sources": {
            f"source.shop.raw.{name}": {
                "resource_type": "source",
                "name": name,
                "database": "db",
                "schema": "raw",
                "relation_name": compiler.relation("raw", name),
            }
            for name in SOURCES
        },
        "macros": {
            f"macro.shop.{name}": {
                "macro_sql": text,
                "depends_on": {"macros": _called(macros, text, name)},
            }
            for name, text in macros.items()
        }
        | {f"macro.{name}": {"macro_sql": _LISTS_COLUMNS} for name in _DBT_UTILS},
    } | {key[1:]: value for key, value in files.items() if key[0] == "@"}
    _write(folder / "dbt_project.yml", yaml.safe_dump({"name": "shop", "vars": compiler.vars}))
    _write(folder / "target/manifest.json", json.dumps(manifest))
    if catalog := options.get("catalog", SOURCES):
        metadata = {"generated_at": options.get("catalog_at", "2026-03-01T09:55:00Z")}
        document = {"metadata": metadata, "nodes": _catalog(catalog, nodes)}
        _write(folder / "target/catalog.json", json.dumps(document))
    return folder


def check(tmp_path, base, edits, *, policy=None, head_options=None, select=(), **options):
    """Check `base` against itself with `edits` laid over it; None deletes."""
    head = {key: value for key, value in (base | edits).items() if value is not None}
    usage, estimator, context = (options.pop(k, None) for k in ("usage", "estimator", "context"))
    folders = (
        write_project(tmp_path / "base", base, **options),
        write_project(tmp_path / "head", head, **options | {"catalog": {}} | (head_options or {})),
    )
    projects = [load_project(folder, folder) for folder in folders]
    if context:
        projects = with_context(projects, context.encode(), "context.yml")
    return run_check(*projects, policy or Policy(), estimator, usage, select=select)


def alarms(report):
    """What a reader is told, leaving out notes."""
    found = {
        f"{f.effect} {f.node.rpartition('.')[2]} {f.rule}"
        for f in report.findings
        if f.severity != "info" and f.effect != "costs"
    }
    return found | {f"unchecked {n.node.rpartition('.')[2]} {n.reason}" for n in report.not_checked}


def _entry(compiler, name, kind, text, schema):
    settings = {"materialized": "view" if kind == "model" else kind}
    entry = {
        "resource_type": kind,
        "name": name,
        "package_name": "shop",
        "fqn": ["shop", name],
        "original_file_path": f"{_FOLDERS[kind]}/{name}.{'csv' if kind == 'seed' else 'sql'}",
        "database": "db",
        "config": settings,
    }
    if kind == "seed":
        checksum = hashlib.sha256(text.strip().encode()).hexdigest()
        entry["checksum"] = {"name": "sha256", "checksum": checksum}
    else:
        sql, parents = _render(compiler, name, settings, schema)
        called = _called(compiler.macros, text, name)
        called += [f"macro.{name}" for name in _DBT_UTILS if name in text]
        depends_on = {"nodes": list(parents), "macros": called}
        entry |= {"raw_code": text, "compiled_code": sql, "depends_on": depends_on}
    alias = settings.get("alias", name)
    return entry | {
        "schema": schema,
        "alias": alias,
        "relation_name": compiler.relation(schema, alias),
    }


def _called(macros, text, caller):
    return [f"macro.shop.{name}" for name in macros if f"{name}(" in text and name != caller]


def _render(compiler, name, settings, schema):
    parents = {}

    def ref(parent):
        parents[f"{compiler.nodes[parent][0]}.shop.{parent}"] = None
        return compiler.relation(compiler.schema_of(parent), parent)

    def source(_, table):
        parents[f"source.shop.raw.{table}"] = None
        return compiler.relation("raw", table)

    text = "".join(compiler.macros.values()) + compiler.nodes[name][1]
    sql = jinja2.Template(text).render(
        config=lambda **given: settings.update(given) or "",
        ref=ref,
        source=source,
        this=compiler.relation(schema, name),
        var=compiler.vars.get,
        target={"schema": schema, "name": schema},
        **{"is_incremental": lambda: compiler.exists and settings["materialized"] == "incremental"}
        | compiler.globals,
    )
    return sql, parents


def _catalog(tables, nodes):
    def uid(name):
        return f"{nodes[name][0]}.shop.{name}" if name in nodes else f"source.shop.raw.{name}"

    def columns(text):
        pairs = (column.split(maxsplit=1) for column in text.split(", "))
        return {name: {"type": kind, "index": i} for i, (name, kind) in enumerate(pairs)}

    return {uid(name): {"columns": columns(text)} for name, text in tables.items()}


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
