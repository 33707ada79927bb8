"""Compare two queries' columns, down to nested fields and their modes."""

from collections.abc import Iterator, Sequence

from cost_pipeline.check.cost.estimator import Field
from cost_pipeline.check.data.report import FieldChange


def field_changes(base: Sequence[Field], head: Sequence[Field]) -> tuple[FieldChange, ...]:
    before, after = dict(_flattened(base)), dict(_flattened(head))
    return tuple(
        FieldChange(path, before.get(path), after.get(path))
        for path in after | before
        if before.get(path) != after.get(path)
    )


def _flattened(fields: Sequence[Field], prefix: str = "") -> Iterator[tuple[str, str]]:
    for field in fields:
        mode = "" if field.mode == "NULLABLE" else f" {field.mode}"
        yield prefix + field.name, field.data_type + mode
        yield from _flattened(field.fields, f"{prefix}{field.name}.")
