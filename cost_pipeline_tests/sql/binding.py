"""Bind SQL against a few synthetic tables."""

from cost_pipeline.sql.bind import bind
from cost_pipeline.sql.queries import Queries
from cost_pipeline.sql.shapes import as_read_by_children, opaque_shape
from cost_pipeline.sql.type_names import read_type


def shapes_of(tables, dialect):
    """`tables` maps each name to its columns' names and types."""
    return {
        name: as_read_by_children(
            name, opaque_shape(name, [(c, read_type(k, dialect)) for c, k in columns.items()])
        )
        for name, columns in tables.items()
    }


def bound(sql, dialect, shapes):
    """A string says why it cannot be analysed."""
    query = Queries(dialect).get(sql)
    if isinstance(query, str):
        return query
    return bind(query, dialect, lambda path: shapes.get(path[-1]), set())


def fingerprint(result):
    shape = result.shape
    columns = [(column.value, column.type) for column in shape.columns]
    return shape.rows.value, *columns, *(rest.value for rest in shape.wildcards)
