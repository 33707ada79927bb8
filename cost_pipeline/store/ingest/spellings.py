"""Respells what a spreadsheet, a locale or a data frame wrote, so that it loads as usual.

Only a file that failed to load comes here. The whole file decides what `1,234` and `03/02/2026`
mean, and where it does not tell, they are refused.
"""

import ast
import json
import re
from dataclasses import replace

from duckdb.sqltypes import VARCHAR

from cost_pipeline.store.database import Connection
from cost_pipeline.store.ingest.conversions import refusal
from cost_pipeline.store.ingest.scans import Field, Scan, normal_name
from cost_pipeline.store.ingest.source_table import Kind, SourceTable

_NUMBERS = (Kind.INTEGER, Kind.DECIMAL, Kind.CREDITS, Kind.BOOLEAN, Kind.NUMERIC_ID)
_TIMES = (Kind.TIMESTAMP, Kind.MINUTE, Kind.DATE)
_DAYS = ("%d.%m.%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%d %B %Y", "%Y-%m-%d")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_EITHER_MARK = r"-?[1-9]\d{0,2}[.,]\d{3}"
"""Such as 1,234, whose mark could group thousands or begin a fraction."""
_FRACTION = r"-?\d*,\d+([eE][-+]?\d+)?"
_PAST_TWELVE = r"(1[3-9]|2\d|3[01])"
_FUNCTION = "literal_as_json"
_STRING_OR_GAP = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)|(?<=\})\s+(?=\{)""")
"""NumPy puts no comma between an array's items."""


def respelled(connection: Connection, table: SourceTable, scan: Scan) -> Scan:
    kinds = {name: c.kind for c in table.columns for name in (c.name, normal_name(c.path))}
    fields = {f: kinds[name] for f in scan.fields if (name := normal_name(f.name)) in kinds}
    texts = {field: f"nullif(trim(replace({field.sql}, chr(160), ' ')), '')" for field in fields}
    numbers = [texts[field] for field, kind in fields.items() if kind in _NUMBERS]
    wholes = [texts[field] for field, kind in fields.items() if kind is Kind.INTEGER]
    times = [texts[field] for field, kind in fields.items() if kind in _TIMES]

    def shows_mark(mark: str, other: str) -> str:
        """Some value proves that `mark` is the decimal one: 1,5 or 1.234.567 for a comma."""
        fraction = _any(numbers, rf"-?[\d{other} ]*[{mark}]\d+([eE][-+]?\d+)?", but=_EITHER_MARK)
        return f"{fraction} or " + _any(wholes, rf"-?\d{{1,3}}([{other}]\d{{3}}){{2,}}")

    signs = (
        *(shows_mark(",", "."), shows_mark(".", ",")),
        *(_any(times, rf"{_PAST_TWELVE}/.*"), _any(times, rf"\d\d?/{_PAST_TWELVE}/.*")),
    )
    asked = ", ".join(f"coalesce(bool_or({sign}), false)" for sign in signs)
    [(comma, point, day_first, month_first)] = connection.execute(
        f"select {asked} from {scan.sql(fields or scan.fields)}"
    ).fetchall()
    mark = None if comma == point else "," if comma else "."
    order = None if day_first == month_first else "%d/%m/%Y" if day_first else "%m/%d/%Y"
    for field, kind in fields.items():
        if kind in _NUMBERS:
            texts[field] = _number(field, texts[field], mark)
        elif kind in _TIMES:
            texts[field] = _time(field, texts[field], order, needs_clock=kind is Kind.MINUTE)
    nested = {c.path.partition(".")[0] for c in table.columns if c.is_nested or "." in c.path}
    nested |= {normal_name(c.path) for c in table.columns if c.is_nested}
    for field in (field for field in scan.fields if normal_name(field.name) in nested):
        texts[field] = _as_json(connection, texts.get(field, field.sql))
    return replace(scan, respelled=texts)


def _any(texts: list[str], pattern: str, but: str = "") -> str:
    tests = (f"({_is(text, pattern)} and not {_is(text, but)})" for text in texts)
    return " or ".join(tests) or "false"


def _is(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, '{pattern}')"


def _number(field: Field, text: str, mark: str | None) -> str:
    # With no sure mark, 1.935.754 may be a spreadsheet's misreading of 1.935754, and stays refused.
    group = {",": "[. ]", ".": "[, ]", None: "[ ]"}[mark]
    is_grouped = _is(text, rf"-?[1-9]\d{{0,2}}({group}\d{{3}})+([{mark or '.,'}]\d+)?")
    doubt = refusal(field.name, text, ", which could be thousands or a fraction")
    is_doubtful = "false" if mark else f"contains({text}, ',') and {_is(text, _EITHER_MARK)}"
    return f"""case
        when {is_doubtful} then {doubt}
        when {is_grouped} then replace(regexp_replace({text}, '{group}', '', 'g'), ',', '.')
        when {_is(text, _FRACTION)} then replace({text}, ',', '.')
        else {text} end"""


def _time(field: Field, text: str, order: str | None, *, needs_clock: bool) -> str:
    days = (*_DAYS, order) if order else _DAYS
    formats = [day + clock for day in days for clock in _CLOCKS if clock or not needs_clock]
    doubt = refusal(field.name, text, ", whose day and month could be either way round")
    is_doubtful = "false" if order else _is(text, r"\d\d?/\d\d?/20\d\d.*")
    read = f"try_strptime(regexp_replace({text}, ' UTC$', ''), {formats})::varchar"
    has_century = _is(text, r"(.*[ ./-])?20\d\d([ -].*)?")
    return f"""case
        when {is_doubtful} then {doubt}
        when {has_century} then coalesce({read}, {text})
        else {text} end"""


def _as_json(connection: Connection, text: str) -> str:
    """SQL for `text`, with pandas' `{'a': None}` rewritten as JSON's `{"a": null}`."""
    known = connection.execute("from duckdb_functions() where function_name = ?", [_FUNCTION])
    if not known.fetchall():
        connection.create_function(_FUNCTION, _rewritten, [VARCHAR], VARCHAR)
    return f"if(regexp_matches({text}, '^\\[?\\{{'''), {_FUNCTION}({text}), {text})"


def _rewritten(text: str) -> str:
    """What is no literal stays as it is, for the load to refuse."""
    try:
        tree = ast.parse(_STRING_OR_GAP.sub(lambda found: found[1] or ",", text), mode="eval")
        return json.dumps(ast.literal_eval(_WithoutCalls().visit(tree)))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return text


class _WithoutCalls(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        """`Decimal('1.5')` and `array([...])` stand for their argument. No nested time is kept."""
        self.generic_visit(node)
        return node.args[0] if len(node.args) == 1 else ast.Constant(None)
