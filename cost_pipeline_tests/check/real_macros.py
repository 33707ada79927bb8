"""Run an adapter's own materialization macros, with DuckDB in place of its warehouse.

The macros decide what dbt refuses and which statements it sends. Only what they ask of the
adapter's Python, and the plain DDL around them, is stood in for.
"""

import functools
import re
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import dbt.include.global_project
import duckdb
import sqlglot
from dbt_common.clients.jinja import extract_toplevel_blocks, get_template
from dbt_common.exceptions.macros import MacroReturn

PACKAGES = (
    "dbt-bigquery==1.12.1",
    "dbt-databricks==1.12.8",
    "dbt-snowflake==1.12.4",
    "dbt-spark==1.11.0",
)
_BUILT_ON = {"databricks": ("spark",)}
_VALID = {
    "databricks": (
        "append",
        "merge",
        "insert_overwrite",
        "replace_where",
        "microbatch",
        "delete+insert",
    ),
    "snowflake": ("append", "merge", "delete+insert", "microbatch", "insert_overwrite"),
}
_SKIPPED = """run_hooks apply_grants should_revoke persist_docs persist_constraints apply_tags
set_query_tag unset_query_tag log snowflake__is_catalog_linked_database drop_relation_if_exists
optimize apply_tblproperties set_overwrite_mode"""


class RefusedError(Exception):
    """A macro stopped the run."""


def install(folder):
    """The adapters' files alone. Their dependencies are large, and do not fit together."""
    if not (folder / "dbt/include/spark").is_dir():
        command = ["uv", "pip", "install", "--quiet", "--no-deps", "--target", folder, *PACKAGES]
        subprocess.run(command, check=True)
    return folder / "dbt/include"


@functools.cache
def _macros(include, adapter):
    folders = [Path(dbt.include.global_project.__file__).parent]
    folders += [include / name for name in (*_BUILT_ON.get(adapter, ()), adapter)]
    found = {}
    for file in (file for folder in folders for file in sorted(folder.glob("macros/**/*.sql"))):
        kinds = {"macro", "materialization"}
        for block in extract_toplevel_blocks(file.read_text(), kinds, collect_raw_data=False):
            prefix = "materialization_" * (block.block_type_name == "materialization")
            found[prefix + block.block_name] = block.full_block
    return found


_template = functools.cache(lambda text: get_template(text, {}))


@dataclass(frozen=True)
class _Relation:
    name: str
    type: str = "table"
    table_format: str = "DEFAULT"
    database = schema = None
    is_delta = True

    def __getattr__(self, name):
        if name.startswith("is_"):
            return name == f"is_{self.type}"
        raise AttributeError(name)

    def __str__(self):
        return self.name

    render = __str__

    identifier = property(__str__)

    def incorporate(self, path=None, **_):
        return _Relation(path["identifier"]) if path else self

    def include(self, **_):
        return self


class _Config(dict):
    model = None

    def get(self, name, default=None, validator=None):
        return default if super().get(name) is None else self[name]

    require = get


class _Adapter(SimpleNamespace):
    def __getattr__(self, name):
        if name in ("unsafe_callable", "alters_data") or name.startswith("_"):
            raise AttributeError(name)
        return lambda *_, **__: None


def _refuse(*arguments, **_):
    raise RefusedError(*arguments)


def run(include, adapter, settings, existing, old_sql, new_sql, *, executes):
    """Build a model `m` over a relation of the kind `existing`, and give its columns afterwards.

    Raises `RefusedError`, or DuckDB's error for a statement that does not fit the tables.
    """
    db, config, macros = duckdb.connect(), _Config(settings), _macros(include, adapter)
    db.execute(f"create table m as {old_sql}")
    quote = '"' if adapter == "snowflake" else "`"
    stored = _Relation("m", existing)

    def execute(sql):
        # DuckDB has no INSERT OVERWRITE, and the same columns have to fit a plain INSERT.
        sql = re.sub(r"insert overwrite (into|table)", "insert into", sql)
        for statement in sqlglot.transpile(sql, adapter, "duckdb") if executes else ():
            db.execute(statement)

    def columns(relation):
        described = db.execute(f"select * from {relation}").description
        return [
            SimpleNamespace(
                name=name, column=name, quoted=f"{quote}{name}{quote}", expanded_data_type=kind
            )
            for name, kind, *_ in described
        ]

    def create(*arguments, **_):
        relation = next(each for each in arguments if isinstance(each, _Relation))
        db.execute(f"create or replace table {relation} as {new_sql}")
        return ""

    def alter(relation, added, removed=None):
        for column in removed or ():
            db.execute(f"alter table {relation} drop column {column.name}")
        for column in added or ():
            db.execute(
                f"alter table {relation} add column {column.name} {column.expanded_data_type}"
            )

    def call(name, *arguments, **keywords):
        module = _template(macros[name]).make_module(vars=context)
        (macro,) = (v for k, v in vars(module).items() if k.startswith("dbt_macro__"))
        try:
            return macro(*arguments, **keywords)
        except MacroReturn as result:
            return result.value

    def give_back(value):
        raise MacroReturn(value)

    def dispatch(name, *_, **__):
        prefixes = (adapter, *_BUILT_ON.get(adapter, ()), "default")
        return next(context[key] for prefix in prefixes if (key := f"{prefix}__{name}") in context)

    def strategy_macro(_, name):
        is_valid = name in ("default", *_VALID[adapter])
        return (
            context[f"get_incremental_{name.replace('+', '_')}_sql"] if is_valid else _refuse(name)
        )

    def partitioning(given):
        defaults = {"copy_partitions": False, "time_ingestion_partitioning": False}
        written = {
            "render_wrapped": lambda alias=None: given["field"],
            "data_type_for_partition": str,
        }
        return given and SimpleNamespace(**defaults | written | given)

    catalog = SimpleNamespace(
        file_format=config.get("file_format", "delta"),
        table_format=config.get("table_format", "default").upper(),
    )
    target = replace(stored, type="table", table_format=catalog.table_format)
    context = {name: functools.partial(call, name) for name in macros}
    context |= dict.fromkeys(_SKIPPED.split(), lambda *_, **__: "")
    context |= dict.fromkeys(("load_relation", "load_relation_with_metadata"), lambda _: stored)
    context |= dict.fromkeys(
        ("create_table_as", "snowflake__create_view_as_with_temp_flag", "get_create_view_as_sql"),
        create,
    )
    context |= {
        "return": give_back,
        "config": config,
        "this": target,
        "sql": new_sql,
        "compiled_code": new_sql,
        "model": {"language": "sql", "compiled_code": new_sql, "alias": "m", "config": config},
        "target": {},
        "flags": SimpleNamespace(FULL_REFRESH=False),
        "validation": SimpleNamespace(any=SimpleNamespace()),
        "exceptions": SimpleNamespace(
            raise_compiler_error=_refuse, relation_wrong_type=_refuse, warn=lambda *_: ""
        ),
        "api": SimpleNamespace(Relation=SimpleNamespace(create=lambda **_: target)),
        "statement": lambda *_, caller, **__: execute(caller()) or "",
        "run_query": execute,
        "make_temp_relation": lambda *_: _Relation("m__tmp"),
        "alter_relation_add_remove_columns": alter,
        "adapter": _Adapter(
            dispatch=dispatch,
            quote=lambda name: f"{quote}{name}{quote}",
            clean_sql=str,
            behavior=SimpleNamespace(
                enable_truthy_nulls_equals_macro=SimpleNamespace(no_warn=False)
            ),
            get_relation=lambda **_: stored,
            get_columns_in_relation=columns,
            get_incremental_strategy_macro=strategy_macro,
            valid_incremental_strategies=lambda: _VALID[adapter],
            build_catalog_relation=lambda _: catalog,
            parse_partition_by=partitioning,
            get_config_from_model=lambda _: _Adapter(),
        ),
    }
    with db:
        call(f"materialization_{settings['materialized']}")
        return [column.name for column in columns("m")]
