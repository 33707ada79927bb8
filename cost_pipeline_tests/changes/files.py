"""Write many cases as one dbt project, each in folders of its own."""

import re

import yaml

from cost_pipeline_tests.changes.render import macro_file, query_text, relation_call
from cost_pipeline_tests.changes.sources import SOURCES

_POSTGRES_SPELLINGS = {
    r"\bdouble\b": "double precision",
    r"\bhugeint\b": "bigint",
    r"interval (\d+) day": r"interval '\1 day'",
}


def write_project(folder, cases, warehouse):
    output = warehouse.output()
    outputs = {"prod": output | {"schema": "analytics"}, "ci": output | {"schema": "pull_7"}}
    tables = [{"name": name} for name in SOURCES]
    files = {
        "profiles.yml": _yaml({"random": {"target": "prod", "outputs": outputs}}),
        "dbt_project.yml": _yaml(
            {
                "name": "random_changes",
                "profile": "random",
                "flags": {"send_anonymous_usage_stats": False},
                "vars": {name: value for case in cases for name, value in case.variables.items()},
            }
        ),
        "models/sources.yml": _yaml({"sources": [{"name": "raw", "tables": tables}]}),
    }
    for case in cases:
        files |= case_files(case)
    for path, text in files.items():
        for ours, theirs in _POSTGRES_SPELLINGS.items() if warehouse.engine == "postgres" else ():
            text = re.sub(ours, theirs, text)
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def case_files(case):
    files, properties = {}, {}
    if case.macros:
        files[f"macros/{case.name}/macros.sql"] = macro_file(case)
    for node in case.nodes:
        if node.kind == "seed":
            lines = [node.rows[0], *(map(str, row.values()) for row in node.rows)]
            text = "".join(",".join(line) + "\n" for line in lines)
            files[f"seeds/{case.name}/{node.name}.csv"] = text
            continue
        sql = _config_call(node) + query_text(case, node)
        if node.kind == "snapshot":
            block = f"{{% snapshot {node.name} %}}\n{sql}{{% endsnapshot %}}\n"
            files[f"snapshots/{case.name}/{node.name}.sql"] = block
        else:
            files[f"models/{case.name}/{node.folder}/{node.label}.sql"] = sql
        if node.assertion:
            version = f", v={node.version}" if node.version else ""
            files[f"tests/{case.name}/{node.label}_holds.sql"] = (
                f"select 1 as found from {{{{ ref('{node.name}'{version}) }}}}\n"
                f"where {node.assertion}\n"
            )
        _add_properties(properties, case, node)
    if properties:
        files[f"models/{case.name}/properties.yml"] = _yaml(properties)
    return files


def _yaml(document):
    return yaml.safe_dump(document, sort_keys=False)


def _config_call(node):
    config = {} if node.kind == "snapshot" else {"materialized": node.kind}
    config |= {name: value for name, value in node.config.items() if value is not None}
    if node.contract:
        config["contract"] = {"enforced": True}
    return f"{{{{ config({', '.join(f'{name}={value!r}' for name, value in config.items())}) }}}}\n"


def _add_properties(properties, case, node):
    columns = {name: {"data_type": data_type} for name, data_type in node.contract.items()}
    for name, description in node.described.items():
        if not node.contract or name in columns:
            columns.setdefault(name, {})["description"] = description
    for name, test in node.tests:
        if not node.contract or name in columns:
            columns.setdefault(name, {}).setdefault("data_tests", []).append(test)
    listed = {"columns": [{"name": name} | column for name, column in columns.items()]}
    section = "snapshots" if node.kind == "snapshot" else "models"
    if node.version:
        entries = properties.setdefault(section, [])
        if node.version == 1:
            latest = case.latest[node.name]
            entries.append({"name": node.name, "latest_version": latest, "versions": []})
        entries[-1]["versions"].append({"v": node.version} | listed)
    elif columns:
        properties.setdefault(section, []).append({"name": node.name} | listed)
    if test := node.unit_test:
        given = [
            {"input": relation_call(case, node, parent), "rows": rows}
            for parent, rows in test.given.items()
        ]
        entry = {"name": f"{node.name}_example", "model": node.name, "given": given}
        if node.kind == "incremental":
            entry["overrides"] = {"macros": {"is_incremental": False}}
        properties.setdefault("unit_tests", []).append(entry | {"expect": {"rows": test.expect}})
