"""The fingerprint, type and origins of an expression."""

from collections.abc import Callable

from msgspec.structs import replace

from cost_pipeline.sql import tree, types
from cost_pipeline.sql.operands import is_refused, is_scalar, keeps_values_apart, wrong_type
from cost_pipeline.sql.scope import DATE_PARTS, Scope
from cost_pipeline.sql.shapes import (
    NOTHING,
    Fault,
    Field,
    Shape,
    cast_value,
    members_of,
    origins_of,
)
from cost_pipeline.sql.synonyms import SYNONYMS

_COMMUTATIVE = frozenset({"And", "Or", "EQ", "NEQ", "Add", "Mul", "NullSafeEQ", "NullSafeNEQ"})
_BINARY = _COMMUTATIVE | {"GT", "GTE"}
_MIRRORED = {"LT": "GT", "LTE": "GTE"}
_REVERSIBLE = frozenset({"Add", "Sub", "Mul", "DPipe"})
_EXPANDING = frozenset({"Explode", "ExplodeOuter", "Posexplode", "ExplodingGenerateSeries"})
_KEEP_MEMBERS = frozenset(
    {"ArrayAgg", "AnyValue", "Order", "Limit", "IgnoreNulls", "Window", "FirstValue", "LastValue"}
    | {"HavingMax", "ArgMax", "ArgMin"}
)


class Evaluator:
    def __init__(self, dialect: str, bind_nested: Callable[[tree.Query, Scope], Shape]) -> None:
        self._dialect = dialect
        self._bind_nested = bind_nested

    def evaluate(self, node: tree.Expr, scope: Scope) -> Field:
        if type(node) is tree.Ref:
            column, fields = scope.resolve(node.path)
            scope.found.uses.update(column.origins)
            for name in fields:
                column = _member(column, name, scope)
            return column
        if type(node) is tree.Call:
            return self._call(node, scope)
        if type(node) is tree.Constant:
            return Field(hash((node.text, node.type)), node.type)
        if type(node) is tree.Cast:
            operand = self.evaluate(node.operand, scope)
            is_image = operand.type == node.type or keeps_values_apart(operand.type, node.type)
            value = cast_value(operand, node.type)
            return Field(value, node.type, operand.origins, image_of=is_image and operand.identity)
        if type(node) is tree.Member:
            return _member(self.evaluate(node.operand, scope), node.name, scope)
        if type(node) is tree.Record:
            pairs = zip(node.names, node.values, strict=True)
            return self._record([self.evaluate(value, scope).named(name) for name, value in pairs])
        assert isinstance(node, tree.Nested)
        return self._nested(node.query, scope)

    def _call(self, node: tree.Call, scope: Scope) -> Field:
        if node.op in SYNONYMS:
            same = SYNONYMS[node.op](node, self._dialect)
            if type(same) is not tree.Call or same.op != node.op:
                return self.evaluate(same, scope)
            node = same
        op, aggregated = node.op, scope.aggregates
        if op == "Exists" and isinstance(node.args[0], tree.Nested):
            rows = self._bind_nested(node.args[0].query, scope).rows
            return Field(hash((op, rows.value)), "BOOLEAN", rows.origins)
        takes_unit = op == "Anonymous" or (("Date" in op or "Time" in op) and len(node.args) > 1)
        evaluate = self._column_or_unit if takes_unit else self.evaluate
        args = [evaluate(arg, scope) for arg in node.args]
        values = [arg.value for arg in args]
        if op == "Bracket" and len(args) == 2:
            return self._subscript(node, args, scope)
        if op in _MIRRORED:
            op, values = _MIRRORED[op], values[::-1]
        if op == "Count" and node.args[:1] in (
            (tree.Constant("1", types.WHOLE),),
            (tree.Call("Star"),),
        ):
            values = []
        if op in _COMMUTATIVE:
            values.sort()
        if op == "Window":
            scope.aggregates, scope.has_window = aggregated, True
        scope.aggregates |= node.aggregates
        over_rows = 0
        if node.aggregates or op == "Window":
            over_rows, scope.found.spans_rows = scope.rows, True
        value = hash((op, "" if op in _BINARY else node.detail, over_rows, *values))
        if op == "Window" and getattr(node.args[0], "op", "") == "RowNumber":
            pairs = zip(node.args[1:], values[1:], strict=True)
            by = [v for arg, v in pairs if getattr(arg, "op", "") not in ("Order", "WindowSpec")]
            scope.found.numberings[value] = scope.source, frozenset(by)
        if op in _EXPANDING:
            scope.expands.append(value)
        kinds = [arg.type for arg in args]
        borrowed = scope.found.borrowed
        if is_refused(op, node.detail, kinds, self._dialect):
            scope.found.faults.append(wrong_type(args, borrowed))
        kind = types.result_type(op, node.detail, kinds, self._dialect)
        if kind in kinds and types.copies_type(op):
            source = args[kinds.index(kind)]
            if source.plain or source.value in borrowed:
                borrowed.add(value)
        if kind is None and op == "Round":
            digits = node.args[1] if args[1:] else tree.Constant("0", types.WHOLE)
            kind = types.rounded(kinds[0], getattr(digits, "text", ""), self._dialect)
        if kind is None:
            # A unit or a scale can decide the type, so those count as part of it.
            is_shaped = op in ("Round", "Extract", "Anonymous") or "Trunc" in op
            words = [a.text for a in node.args if is_shaped and type(a) is tree.Constant]
            kind = types.unknown(op, node.detail, *kinds, *words)
        if kind[0] == "?" and kind not in kinds:
            scope.found.recipes[kind] = op, node.detail, kinds
        origins = args[0].origins if len(args) == 1 else origins_of(args) if args else NOTHING
        members = None
        if op in _KEEP_MEMBERS and args and args[0].members:
            members = _passed_through(args[0], op, node.detail, over_rows, *values[1:])
        is_image = op in _REVERSIBLE and _shifts_by_a_constant(node)
        return Field(value, kind, origins, members=members, image_of=is_image and args[0].identity)

    def _column_or_unit(self, node: tree.Expr, scope: Scope) -> Field:
        if type(node) is tree.Ref and len(node.path) == 1 and node.path[0] in DATE_PARTS:
            if not scope.has_heard_of(node.path[0]):
                return Field(hash(node.path), types.unknown(node.path))
        return self.evaluate(node, scope)

    def _subscript(self, node: tree.Call, args: list[Field], scope: Scope) -> Field:
        (operand, index), key = args, node.args[1]
        is_named = isinstance(key, tree.Constant) and key.type == types.STRING
        if isinstance(key, tree.Constant) and is_named and operand.type.startswith("STRUCT<"):
            return _member(operand, key.text.lower(), scope)
        value = hash((node.op, node.detail, operand.value, index.value))
        members = _passed_through(operand, node.op, node.detail, index.value)
        return Field(value, types.element(operand.type), origins_of(args), members=members)

    def _record(self, fields: list[Field]) -> Field:
        fields = [replace(f, type=types.settled(f.type, self._dialect)) for f in fields]
        kind = f"STRUCT<{','.join(f'{field.key}:{field.type}' for field in fields)}>"
        value = hash(tuple((field.key, field.value) for field in fields))
        return Field(value, kind, origins_of(fields), members=tuple(fields))

    def _nested(self, query: tree.Query, scope: Scope) -> Field:
        shape = self._bind_nested(query, scope)
        columns = list(shape.columns)
        is_record = len(columns) != 1 or (isinstance(query, tree.Select) and query.as_struct)
        result = self._record(columns) if is_record else columns[0]
        value = hash((result.value, shape.rows.value, *(rest.value for rest in shape.rests)))
        kind = types.unknown(value) if shape.rests else result.type
        return Field(value, kind, result.origins | shape.rows.origins)


def _shifts_by_a_constant(call: tree.Call) -> bool:
    by = call.args[-1]
    is_plain = type(by) is tree.Constant and by.type in (types.WHOLE, types.STRING)
    return is_plain and len(call.args) == 2 and getattr(by, "text", "").strip("0.") != ""


def _passed_through(struct: Field, *how: object) -> tuple[Field, ...] | None:
    """The fields of a struct that is only picked or collected. None depends on its neighbours."""
    return struct.members and tuple(
        replace(m, value=hash((m.value, *how)), members=_passed_through(m, *how), plain=False)
        for m in struct.members
    )


def _member(parent: Field, name: str, scope: Scope) -> Field:
    members = members_of(parent)
    for member in members or ():
        if member.key == name:
            return member
    if members is not None:
        # Fields that only a catalog's type lists may be out of date.
        certain = parent.members is not None
        scope.found.faults.append(
            Fault("missing_field", f"{parent.key}.{name}".lstrip("."), parent.origins, certain)
        )
    elif is_scalar(parent.type):
        scope.found.faults.append(wrong_type([parent], scope.found.borrowed))
    value = hash((parent.value, name))
    return Field(value, types.unknown(parent.type, name), parent.origins, name, name)
