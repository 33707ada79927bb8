"""An edit to dbt models, both as words for the report and as data for `fix`."""

import json
from collections.abc import Mapping, Sequence

from cost_pipeline.check.edits.cause_names import short_name
from cost_pipeline.insights.nodes import NodeKey
from cost_pipeline.insights.savings.facts import Definition, Facts, Workload
from cost_pipeline.insights.savings.offer import Change, ModelEdit

PROJECT_FILE = "dbt_project.yml"


def set_config(facts: Facts, workload: Workload, config: Mapping[str, object]) -> Change:
    return change_models([model_edit(facts, workload.key, config)])


def model_edit(
    facts: Facts, key: NodeKey, config: Mapping[str, object], *, new_rows: str | None = None
) -> ModelEdit:
    definition, package = facts.definition(key), key.node.split(".")[1]
    name, path = short_name(key.node), facts.lineage[key].path or ""
    return ModelEdit(
        project=key.project or package,
        name=name,
        path=path,
        fqn=(definition and definition.node.fqn) or (package, *path.split("/")[1:-1], name),
        in_package=package != (key.project or package),
        config=config,
        new_rows=new_rows,
        judged_sql=definition.node.raw_code if definition else None,
    )


def change_models(edits: Sequence[ModelEdit], *next_steps: str) -> Change:
    own = [edit for edit in edits if not edit.is_in_project_file]
    packaged = [edit for edit in edits if edit.is_in_project_file]
    blocks = [(edit.path or edit.name, _in_its_file(edit)) for edit in own]
    if packaged:
        blocks.append((PROJECT_FILE, _in_project_file(packaged)))
    if len(blocks) == 1:
        action, text = f"In `{blocks[0][0]}`, set:", blocks[0][1]
    else:
        action, text = "Set these:", "\n".join(f"# {file}\n{lines}" for file, lines in blocks)
    return Change(action=action, edit=text, next_steps=next_steps, models=tuple(edits))


def jinja_value(value: object) -> str:
    """`{"field": "day"}` as `{'field': 'day'}`, and False as `false`."""
    if isinstance(value, bool) or value is None:
        return str(value).lower()
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{key!r}: {jinja_value(each)}' for key, each in value.items())}}}"
    return repr(value)


def config_call(config: Mapping[str, object]) -> str:
    arguments = ", ".join(f"{key}={jinja_value(value)}" for key, value in config.items())
    return f"{{{{ config({arguments}) }}}}"


def wrapped(query: str, edit: ModelEdit) -> str:
    """The model's query becomes a subquery, so no SQL inside it has to be rewritten."""
    lines = [f"select {', '.join(edit.kept_columns) or '*'} from (", query, ") as unfiltered"]
    if edit.new_rows:
        lines += ["{% if is_incremental() %}", f"where {edit.new_rows}", "{% endif %}"]
    return "\n".join(lines)


def _in_its_file(edit: ModelEdit) -> str:
    lines = [config_call(edit.config)] if edit.config else []
    if edit.new_rows or edit.kept_columns:
        lines.append(wrapped("    -- the model's query, unchanged", edit))
    return "\n".join(lines)


def _in_project_file(edits: Sequence[ModelEdit]) -> str:
    lines = ["models:"]
    above: tuple[str, ...] = ()
    for edit in sorted(edits, key=lambda edit: edit.fqn):
        for depth, part in enumerate(edit.fqn, 1):
            if edit.fqn[:depth] != above[:depth]:
                lines.append(f"{'  ' * depth}{part}:")
        indent = "  " * (len(edit.fqn) + 1)
        lines += [f"{indent}+{key}: {json.dumps(value)}" for key, value in edit.config.items()]
        above = edit.fqn
    return "\n".join(lines)


def daily_partitions(column: str, table: Definition, name_there: str) -> tuple[object, list[str]]:
    """`partition_by` for a column that comes from `table`, and what to check if that is a guess."""
    if not table.behaviour.partition_by_has_a_type:
        return column, []
    node = table.node
    known = node.catalog.columns if node.catalog else node.declared_columns
    if kind := next((each.data_type for each in known if each.name.lower() == name_there), None):
        return {"field": column, "data_type": kind.lower()}, []
    guess = "date" if name_there.endswith(("date", "day", "_on")) else "timestamp"
    doubt = f"Check that `{column}` is a {guess}: no catalog gives its type."
    return {"field": column, "data_type": guess}, [doubt]
