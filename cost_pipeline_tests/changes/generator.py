"""Seeded pairs of a random case and a random change to it."""

from copy import deepcopy
from dataclasses import dataclass
from random import Random

from cost_pipeline_tests.changes import edits, restructuring
from cost_pipeline_tests.changes.editing import Editor
from cost_pipeline_tests.changes.expressions import weighted
from cost_pipeline_tests.changes.files import case_files
from cost_pipeline_tests.changes.projects import random_case, retry
from cost_pipeline_tests.changes.sandbox import Sandbox, Unfit
from cost_pipeline_tests.changes.shapes import Case

# An edit that needs something rare, such as a seed, weighs more: most cases cannot take it.
EDITS = {
    edits.drop_column: 14,
    edits.add_column: 11,
    edits.rename_column: 12,
    edits.retype_column: 9,
    edits.rename_struct_field: 8,
    edits.reorder_columns: 3,
    edits.change_formula: 14,
    edits.change_macro: 14,
    edits.change_var: 16,
    edits.bypass_parent: 2,
    edits.change_rows: 6,
    edits.change_seed: 25,
    edits.release_version: 20,
    restructuring.restyle: 6,
    restructuring.expand_star: 3,
    restructuring.add_idle_step: 1.5,
    restructuring.reword_clauses: 2,
    restructuring.extract_macro: 4,
    restructuring.extract_var: 4,
    restructuring.extract_model: 3,
    restructuring.switch_materialization: 4,
    restructuring.reconfigure_incremental: 4,
    restructuring.change_new_rows_filter: 4,
    restructuring.edit_properties: 2,
    restructuring.add_model: 1.5,
    restructuring.remove_or_rename_model: 2,
}
MORE_EDITS = {
    "duckdb": {},
    "postgres": {
        edits.retype_column: 24,
        restructuring.change_kind: 12,
        restructuring.index_materialized_view: 5,
    },
}


@dataclass
class Change:
    base: Case
    head: Case
    edits: list[str]


def generate(seed, count, engine="duckdb"):
    sandbox = Sandbox(engine)
    with sandbox.db:
        return [_change(Random(f"{seed}/{n}"), sandbox, f"c{n:03}") for n in range(1, count + 1)]


def _change(rng, sandbox, name):
    base = retry(lambda: random_case(rng, sandbox, name))
    change = Change(base, base, [])

    def edit():
        sandbox.build(change.head)
        editor = Editor(rng, sandbox, deepcopy(change.head))
        description = weighted(rng, EDITS | MORE_EDITS[sandbox.engine])(editor)
        for node in editor.case.queries:
            sandbox.sql(editor.case, node)
        if _written(editor.case) in (_written(change.head), _written(base)):
            raise Unfit
        change.head = editor.case
        change.edits.append(description)

    for _ in range(weighted(rng, {1: 3, 2: 1})):
        retry(edit)
    return change


def _written(case):
    return case_files(case), case.variables
