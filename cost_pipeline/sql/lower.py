"""sqlglot's queries, as the compact tree's."""

from typing import Any

from msgspec.structs import replace
from sqlglot import exp

from cost_pipeline.sql import tree
from cost_pipeline.sql.dialects import DIALECTS
from cost_pipeline.sql.lower_values import ValueLowering
from cost_pipeline.sql.parse import SqlError, parse_tree

_TABLE_MODIFIERS = ("version", "sample", "when", "changes", "system_time")
_CALLS = (exp.Func, exp.Window, exp.Filter, exp.WithinGroup)
_UNSUPPORTED = {"match": "MATCH_RECOGNIZE", "connect": "CONNECT BY"}


def read_query(sql: str, dialect: str) -> tree.Query:
    """Raises `SqlError` unless `sql` is one query."""
    try:
        parsed = parse_tree(sql, dialect)
        query = _Lowering(dialect).query(parsed)
    except RecursionError:
        raise SqlError("it is nested too deeply") from None
    except (AttributeError, TypeError, KeyError, IndexError):
        # sqlglot accepts some broken SQL and leaves holes in the tree.
        raise SqlError(f"it is not complete {dialect} SQL") from None
    # With no links upward the tree is freed at once, even where `check` has turned collection off.
    for node in list(parsed.dfs()):
        node.parent = None
    return query


class _Lowering:
    def __init__(self, dialect: str) -> None:
        self._dialect = DIALECTS[dialect]
        self._values = ValueLowering(dialect, self.query)

    def query(self, node: exp.Expr) -> tree.Query:
        if isinstance(node, exp.Select):
            return self._select(node)
        inner: tree.Query
        if isinstance(node, exp.SetOperation):
            inner = self._set_operation(node)
        elif isinstance(node, exp.Subquery):
            inner = self.query(node.this)
        elif isinstance(node, exp.Values):
            return self._literal_rows(node)
        elif isinstance(node, exp.Table):
            return tree.Select((tree.Star(),), self._sources(node))
        else:
            raise SqlError(f"it uses {type(node).__name__.upper()} where a query is expected")
        ctes, order, limit = self._ctes(node), self._order(node), self._limit(node)
        if order or limit or (ctes and inner.ctes):
            return tree.Select(
                (tree.Star(),), (tree.Source(inner),), ctes, order=order, limit=limit
            )
        return replace(inner, ctes=ctes) if ctes else inner

    def _select(self, node: exp.Select) -> tree.Select:
        given, values = node.args, self._values
        for key, clause in _UNSUPPORTED.items():
            if given.get(key):
                raise SqlError(f"it uses {clause}")
        ctes, outer_windows = self._ctes(node), values.named_windows
        values.named_windows = {w.name.lower(): w for w in given.get("windows") or ()}
        sources = self._sources(given["from_"].this) if given.get("from_") else ()
        for join in given.get("joins") or ():
            sources += self._joined(join)
        for lateral in given.get("laterals") or ():
            sources += (replace(self._source(lateral), join="cross"),)
        where, group, distinct = given.get("where"), given.get("group"), given.get("distinct")
        late = [given[key].this for key in ("having", "qualify") if given.get(key)]
        if distinct_on := distinct and distinct.args.get("on"):
            late += [distinct_on, given.get("order")]
        items = tuple([part for item in node.expressions for part in self._items(item)])
        if not items:
            raise SqlError("it selects no columns")
        if given.get("kind") == "VALUE" and isinstance(items[0], tree.Item):
            items = (tree.Star(of=items[0].value),)
        lowered = tree.Select(
            items=items,
            sources=sources,
            ctes=ctes,
            where=values.lower(where.this) if where else None,
            group=values.lower_all(list(group.iter_expressions())) if group else (),
            group_all=bool(group and group.args.get("all")),
            late_filters=values.lower_all(late),
            distinct=bool(distinct and not distinct_on),
            order=self._order(node),
            limit=self._limit(node),
            as_struct=given.get("kind") == "STRUCT",
        )
        values.named_windows = outer_windows
        if excluded := given.get("exclude"):
            return tree.Select((tree.Star(exclude=_keys(excluded)),), (tree.Source(lowered),))
        return lowered

    def _set_operation(self, node: exp.SetOperation) -> tree.SetOperation:
        def flavour(operation: Any) -> tuple[Any, ...]:
            flags = (operation.args.get(key) for key in ("distinct", "by_name", "side", "kind"))
            return type(operation), *map(bool, flags)

        branches, left = [node.expression], node.this
        while flavour(left) == flavour(node):
            branches.append(left.expression)
            left = left.this
        _, distinct, by_name, *modes = flavour(node)
        return tree.SetOperation(
            op=type(node).__name__,
            branches=tuple([self.query(branch) for branch in (left, *reversed(branches))]),
            distinct=distinct,
            by_name=by_name,
            padded=any(modes) or self._dialect.pads_unions_by_name,
        )

    def _literal_rows(self, node: exp.Values) -> tree.Query:
        rows = [row.expressions or [row] for row in node.expressions]
        prefix, first = self._dialect.values_columns
        prefix = prefix.upper() if self._dialect.unquoted_case == "upper" else prefix
        selects = [
            tree.Select(tuple([tree.Item(value, f"{prefix}{n}") for n, value in numbered]))
            for numbered in (enumerate(self._values.lower_all(row), first) for row in rows)
        ]
        return tree.SetOperation("Values", tuple(selects))

    def _ctes(self, node: exp.Expr) -> tuple[tree.Cte, ...]:
        clause = node.args.get("with_")
        if not clause:
            return ()
        recursive = bool(clause.args.get("recursive"))
        return tuple(
            tree.Cte(cte.alias.lower(), self.query(cte.this), self._alias_columns(cte), recursive)
            for cte in clause.expressions
        )

    def _order(self, node: exp.Expr) -> tuple[tree.Expr, ...]:
        order = node.args.get("order")
        return self._values.lower_all(order.expressions) if order else ()

    def _limit(self, node: exp.Expr) -> tuple[tree.Expr, ...]:
        return self._values.lower_all([node.args.get(k) for k in ("limit", "offset", "sample")])

    def _items(self, node: exp.Expr) -> list[tree.Item | tree.Star]:
        lower = self._values.lower
        if isinstance(node, exp.Alias):
            return [self._aliased(node)]
        if isinstance(node, exp.Star):
            return [self._star(node, None)]
        if isinstance(node, exp.Column):
            if isinstance(node.this, exp.Star):
                return [self._star(node.this, tree.Ref(_keys(node.parts[:-1])))]
            return [tree.Item(lower(node), self._spelled(node.this))]
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Star):
            return [self._star(node.expression, lower(node.this))]
        if isinstance(node, exp.Aliases):
            return [tree.Item(lower(node.this), self._spelled(a), True) for a in node.expressions]
        if isinstance(node, exp.Explode) and self._dialect.name == "duckdb":
            return [tree.Item(lower(node), "")]
        if node.find(exp.Columns) or isinstance(node, exp.Explode | exp.Inline):
            regex = node.name if isinstance(node, exp.Columns) and node.this.is_string else None
            return [tree.Star(pattern=repr(lower(node)), regex=regex)]
        named = node.unnest()
        if isinstance(named, exp.Cast) and self._dialect.unquoted_case == "lower":
            named = named.this
        if isinstance(named, _CALLS) and self._dialect.unquoted_case == "lower":
            # Postgres and Redshift name a bare call after its function.
            called = named.sql(self._dialect.name, comments=False).partition("(")[0].lower()
            return [tree.Item(lower(node), called if called.isidentifier() else "", True)]
        name = named.parts[-1] if isinstance(named, exp.Column) else named.args.get("expression")
        is_named = isinstance(named, exp.Column | exp.Dot) and isinstance(name, exp.Identifier)
        return [tree.Item(lower(node), self._spelled(name) if is_named else "")]

    def _aliased(self, node: exp.Expr) -> tree.Item:
        return tree.Item(self._values.lower(node.this), self._spelled(node.args["alias"]), True)

    def _star(self, star: exp.Star, of: tree.Expr | None) -> tree.Star:
        given = star.args
        return tree.Star(
            of=of,
            exclude=_keys(given.get("except_")),
            replace=tuple(map(self._aliased, given.get("replace") or ())),
            rename=tuple(map(self._aliased, given.get("rename") or ())),
            pattern=star.text("ilike") or None,
        )

    def _spelled(self, name: Any) -> str:
        case = self._dialect.unquoted_case
        if case == "kept" or name.args.get("quoted"):
            return str(name.name)
        return str(name.name.upper() if case == "upper" else name.name.lower())

    def _joined(self, join: exp.Join) -> tuple[tree.Source, ...]:
        first, *others = self._sources(join.this)
        on, using = join.args.get("on"), _keys(join.args.get("using"))
        natural = join.method == "NATURAL"
        kind = join.kind.lower() if join.kind in ("SEMI", "ANTI") else join.side.lower()
        kind = kind or ("inner" if on or using or natural else "cross")
        if join.method and not natural:
            kind = f"{join.method.lower()} {kind}"
        conditions = self._values.lower_all([on, join.args.get("match_condition")])
        condition = tree.Call("And", conditions) if conditions[1:] else next(iter(conditions), None)
        pivots = first.pivots + tuple(map(self._pivot, join.args.get("pivots") or ()))
        if others:
            # The condition of a bracketed join can name any table inside it.
            inside = tree.conjuncts(others[-1].on) + tree.conjuncts(condition)
            others[-1] = replace(others[-1], on=tree.Call("And", inside))
            condition = None
        joined = replace(
            first, join=kind, on=condition, using=using, natural=natural, pivots=pivots
        )
        return joined, *others

    def _sources(self, node: exp.Expr) -> tuple[tree.Source, ...]:
        if isinstance(node, exp.Stream):
            return self._sources(node.this)
        is_bracket = isinstance(node, exp.Subquery) and not (node.alias or node.args.get("pivots"))
        if is_bracket and isinstance(node.this, exp.Table | exp.Subquery):
            sources = self._sources(node.this)
        else:
            sources = (self._source(node),)
        for join in node.args.get("joins") or ():
            sources += self._joined(join)
        return sources

    def _source(self, node: exp.Expr) -> tree.Source:
        given, alias = node.args, node.alias.lower()
        origin: tree.Table | tree.Query | tree.Call
        inner = node.this if isinstance(node, exp.Table | exp.Lateral | exp.TableFromRows) else node
        if isinstance(node, exp.Table) and isinstance(inner, exp.Identifier | exp.Dot):
            origin = tree.Table(_keys(node.parts))
            alias = alias or origin.path[-1]
        elif isinstance(inner, exp.Subquery | exp.Values):
            origin = self.query(inner.this if isinstance(inner, exp.Subquery) else inner)
            alias = alias or inner.alias.lower()
        elif isinstance(inner, exp.Unnest):
            origin = tree.Call("Unnest", self._values.lower_all(inner.expressions))
        else:
            origin = tree.Call("TableFunction", (self._values.lower(inner),))
        position = given.get("offset") if isinstance(node, exp.Unnest) else None
        pivots = given.get("pivots") or ()
        return tree.Source(
            origin,
            alias=(pivots[-1].alias.lower() if pivots else "") or alias,
            columns=self._alias_columns(node) or self._alias_columns(inner),
            pivots=tuple(map(self._pivot, pivots)),
            modifiers=self._values.lower_all([given.get(key) for key in _TABLE_MODIFIERS]),
            position_column="ordinality" if position is True else position.name if position else "",
        )

    def _pivot(self, node: exp.Pivot) -> tree.Pivot:
        if not node.unpivot:
            values = self._values.lower_all([*node.expressions, *node.fields])
            is_fixed = not any(field.find(exp.PivotAny, exp.Select) for field in node.fields)
            names = (node.args.get("columns") or ()) if is_fixed else ()
            return tree.Pivot(False, values, tuple(name.name for name in names))
        made = [*node.expressions, *(field.this for field in node.fields)]
        if not node.args.get("value_columns_first") and self._dialect.name != "bigquery":
            made = made[len(node.expressions) :] + made[: len(node.expressions)]
        columns = tuple(self._spelled(i) for part in made for i in part.find_all(exp.Identifier))
        read = [column for field in node.fields for column in field.expressions]
        return tree.Pivot(True, self._values.lower_all(read), columns)

    def _alias_columns(self, node: exp.Expr) -> tuple[str, ...]:
        alias = node.args.get("alias")
        return tuple(map(self._spelled, alias.columns)) if isinstance(alias, exp.TableAlias) else ()


def _keys(nodes: list[Any] | None) -> tuple[str, ...]:
    return tuple([node.name.lower() for node in nodes]) if nodes else ()
