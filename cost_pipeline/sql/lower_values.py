"""sqlglot's expressions, as the compact tree's."""

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from cost_pipeline.sql import tree, types
from cost_pipeline.sql.type_names import name_type

_FLATTENED: tuple[type, ...] = (exp.And, exp.Or, exp.DPipe)
_MAX_INT_DIGITS = 9


class ValueLowering:
    def __init__(self, dialect: str, lower_query: Callable[[exp.Expr], tree.Query]) -> None:
        self._dialect = dialect
        self._query = lower_query
        self.named_windows: dict[str, exp.Expr] = {}
        self._locals: frozenset[str] = frozenset()
        self._handlers: dict[type, Callable[[Any], tree.Expr]] = {
            exp.Column: self._column,
            exp.Literal: self._literal,
            exp.Null: lambda _: tree.Constant("null", types.NULL),
            exp.Boolean: lambda node: tree.Constant(str(node.this), "BOOLEAN"),
            exp.Var: self._word,
            exp.Identifier: self._word,
            exp.DataType: lambda node: tree.Constant(name_type(node, dialect), "TYPE"),
            exp.Paren: lambda node: self.lower(node.this),
            exp.Alias: lambda node: self.lower(node.this),
            exp.Cast: self._cast,
            exp.TryCast: self._cast,
            exp.Struct: self._record,
            exp.Dot: self._dot,
            exp.Case: self._case,
            exp.Window: self._window,
            exp.Comprehension: self._comprehension,
            **dict.fromkeys((exp.Select, exp.Subquery), self._nested),
            **dict.fromkeys((exp.Union, exp.Intersect, exp.Except), self._nested),
            **dict.fromkeys(_FLATTENED, self._chain),
        }

    def lower(self, node: exp.Expr) -> tree.Expr:
        return self._handlers.get(type(node), self.call)(node)

    def lower_all(self, nodes: list[Any] | None) -> tuple[tree.Expr, ...]:
        return tuple([self.lower(node) for node in nodes if node is not None]) if nodes else ()

    def call(self, node: exp.Expr, skip: str = "") -> tree.Call:
        args, detail, given = [], "", node.args
        for key in node.arg_types if len(given) > 1 else given:
            value = given.get(key)
            if not value or key == skip:
                continue
            if isinstance(value, exp.Expr):
                args.append(self.lower(value))
                detail += key
            elif isinstance(value, list) and isinstance(value[0], exp.Expr):
                args += self.lower_all(value)
                detail += f"{key}{len(value)}"
            else:
                detail += f"{key}={str(value).lower()}"
        return tree.Call(type(node).__name__, tuple(args), detail, isinstance(node, exp.AggFunc))

    def _column(self, node: exp.Column) -> tree.Expr:
        given = node.args
        name = given["this"]
        path: tuple[str, ...] = (name.name.lower(),)
        if given.get("table"):
            path = tuple([part.name.lower() for part in node.parts])
        if isinstance(name, exp.Star):
            return tree.Call("Row", (tree.Ref(path[:-1]),))
        is_sequence = len(path) > 1 and path[-1] == "nextval"
        if path[0] in self._locals or is_sequence or not isinstance(name, exp.Identifier):
            return tree.Constant(".".join(path), types.unknown(path))
        return tree.Ref(path)

    def _literal(self, node: exp.Literal) -> tree.Expr:
        text = node.name
        if node.is_string:
            return tree.Constant(text, types.STRING)
        if text.isdigit():
            is_small = len(text) <= _MAX_INT_DIGITS
            return tree.Constant(text, types.WHOLE if is_small else types.unknown(text))
        size = f"({len(text) - 1},{len(text.partition('.')[2])})"
        return tree.Constant(
            text.lower(), "DOUBLE" if "e" in text.lower() else types.FRACTION + size
        )

    def _word(self, node: exp.Expr) -> tree.Expr:
        return tree.Constant(node.name.lower(), types.unknown("word"))

    def _cast(self, node: exp.Cast) -> tree.Expr:
        operand = self.lower(node.this)
        if spelling := node.args.get("format"):
            operand = tree.Call("Format", (operand, self.lower(spelling)))
        return tree.Cast(operand, name_type(node.to, self._dialect), isinstance(node, exp.TryCast))

    def _record(self, node: exp.Struct) -> tree.Expr:
        names, values = [], []
        for field in node.expressions:
            is_named = isinstance(field, exp.PropertyEQ)
            names.append((field.this.name if is_named else field.output_name).lower())
            values.append(self.lower(field.expression if is_named else field))
        if "*" in names or not names:
            return tree.Call("Struct", tuple(values))
        return tree.Record(tuple(names), tuple(values))

    def _dot(self, node: exp.Dot) -> tree.Expr:
        if not isinstance(node.expression, exp.Identifier):
            return self.call(node)
        operand, name = self.lower(node.this), node.expression.name.lower()
        if isinstance(operand, tree.Ref):
            return tree.Ref((*operand.path, name))
        return tree.Member(operand, name)

    def _case(self, node: exp.Case) -> tree.Expr:
        otherwise = node.args.get("default")
        fallback = None if isinstance(otherwise, exp.Null) else otherwise
        parts = self.lower_all([node.this, *node.args["ifs"], fallback])
        return tree.Call("Case", parts, "subject" if node.this else "")

    def _window(self, node: exp.Window) -> tree.Expr:
        lowered = self.call(node, skip="alias")
        if named := self.named_windows.get(node.alias.lower()):
            definition = self.call(named, skip="this")
            return tree.Call("Window", (*lowered.args, definition), lowered.detail)
        return lowered

    def _comprehension(self, node: exp.Comprehension) -> tree.Expr:
        outer = self._locals
        self._locals |= {node.expression.name.lower(), node.text("position").lower()}
        lowered = self.call(node)
        self._locals = outer
        return lowered

    def _nested(self, node: exp.Expr) -> tree.Expr:
        return tree.Nested(self._query(node))

    def _chain(self, node: exp.Expr) -> tree.Expr:
        """Generated SQL chains hundreds of these, which would overflow the stack as a tree."""
        return tree.Call(type(node).__name__, self.lower_all(list(node.flatten())))
