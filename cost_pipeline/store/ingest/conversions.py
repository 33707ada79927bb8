"""SQL that turns an exported value into a stored one, or stops the load and names the value."""

import json
from typing import Any

from cost_pipeline.store.database import sql_string
from cost_pipeline.store.ingest import query_comment
from cost_pipeline.store.ingest.source_table import Column, Kind

BAD_VALUE = "bad value: "

_WHOLE_ID = "an id with all its digits"
_WHOLE_TIME = "a whole time with a clear zone, like 2026-03-08 09:10:11 UTC or 10:10:11+01:00"
_CLEAR_TIME = r" *20\d\d[-/][-/\d]+([T ][\d:.]+)?( ?(Z|UTC|GMT)? ?([-+][\d:]+)?| \w+/[\w/]+) *"
"""With no zone, an offset or a place. BST is Britain's or Bangladesh's, so it is not read."""
_SHORTENED = r"\d([.]\d{0,8})?[eE][+]\d+"
"""A spreadsheet's 1.76034E+12 is an epoch time that is off by hours."""
_RELATION = {"project_id": "VARCHAR", "dataset_id": "VARCHAR", "table_id": "VARCHAR"}
_PAIRS = [{"key": "VARCHAR", "value": "VARCHAR"}]
_CREDITS = [{"amount": "DECIMAL(38, 12)"}]


def convert(column: Column, text: str, *, is_csv: bool = False) -> str:
    """Give the stored value of `column`, from SQL for its text."""
    match column.kind:
        case Kind.TEXT if is_csv and column.name.endswith("_id"):
            # A spreadsheet writes an id that looks like a number as 1.23457E+15.
            value, wanted = f"if(contains({text}, 'E+'), null, {trimmed(text)})", _WHOLE_ID
        case Kind.TEXT:
            return trimmed(text)
        case Kind.REGION:
            return f"nullif(replace(lower({trimmed(text)}), 'region-', ''), '')"
        case Kind.NUMERIC_ID:
            is_whole = " and ".join(f"not contains({text}, '{mark}')" for mark in ".,+")
            value = f"""case when {is_whole} then {trimmed(text)}
                when ends_with({text}, '.0') then {text}[:-3] end"""
            wanted = _WHOLE_ID
        case Kind.COMMENT:
            return query_comment.from_text(text)
        case Kind.INTEGER:
            # A plain cast would round 1.234, which is how some spreadsheets write 1234.
            whole = f"not contains({text}, '.') or regexp_matches({text}, '[.]0$|[eE]')"
            value, wanted = f"if({whole}, try_cast({text} as bigint), null)", "a whole number"
        case Kind.DECIMAL:
            value, wanted = f"try_cast({text} as decimal(25, 12))", "a plain number below 1e13"
        case Kind.BOOLEAN:
            # A data frame turns a column of booleans with gaps into 0.0 and 1.0.
            as_number = f"try_cast(trim(replace({text}, '.0', '')) as boolean)"
            value = f"coalesce(try_cast({text} as boolean), {as_number})"
            wanted = "true or false"
        case Kind.TIMESTAMP:
            value, wanted = _timestamp(text), _WHOLE_TIME
        case Kind.MINUTE:
            is_date = f"regexp_full_match({text}, ' *20\\d\\d[-/]\\d+[-/]\\d+ *')"
            value, wanted = f"if({is_date}, null, {_timestamp(text)})", _WHOLE_TIME
        case Kind.DATE:
            value, wanted = f"{_timestamp(text)}::date", "a date written like 2026-03-08"
        case Kind.CREDITS:
            amounts = f"list_transform({_from_json(text, _CREDITS)}, lambda c: c.amount)"
            # Unlike a sum, this gives null if an amount is unreadable.
            total = f"list_reduce(list_append({amounts}, 0), lambda a, b: a + b)"
            summed = f"try_cast({text} as {column.sql_type})"
            value = f"if(starts_with({text}, '['), if({amounts} is null, null, {total}), {summed})"
            wanted = "credits with an amount each, or their sum"
        case _:
            value, wanted = _nested(column, text), "JSON of the service's own shape"
    return _checked(column.path, text, value, wanted)


def trimmed(text: str) -> str:
    """`trim` decodes every character, so ASCII text with nothing to trim goes around it."""
    is_bare = f"{text} >= '!' and not ends_with({text}, ' ') and strlen({text}) = length({text})"
    return f"if({is_bare}, {text}, nullif(trim({text}), ''))"


def parse_struct(name: str, text: str, shape: dict[str, Any]) -> str:
    return _checked(name, text, _from_json(text, shape), "a JSON object")


def require_possible(condition: str, cause: str) -> str:
    return f"if({condition}, error({sql_string(BAD_VALUE + cause)}), true)"


def require_value(column: Column, value: str) -> str:
    return f"coalesce({value}, error({sql_string(f'{BAD_VALUE}a row has no `{column.path}`')}))"


def refusal(name: str, text: str, why: str) -> str:
    before = sql_string(f"{BAD_VALUE}`{name}` holds '")
    shown = f"regexp_replace(left({text}, 60), '[[:cntrl:]]', ' ', 'g')"
    return f"error({before} || {shown} || {sql_string(chr(39) + why)})"


def _checked(name: str, text: str, value: str, wanted: str) -> str:
    return f"""case when {text} is not null then coalesce({value}, case
        when lower(trim({text})) not in ('', 'null')
        then {refusal(name, text, f", not {wanted}")} end) end"""


def _timestamp(text: str) -> str:
    # Only the slower cast honours an offset. Both would read 01/02/25 as the year 1.
    number = f"try_cast({text} as bigint)"
    return f"""case
        when starts_with({text}, '20') and (ends_with({text}, 'Z') or ends_with({text}, ' UTC'))
            and substring({text}, 5, 1) = '-' then try_cast({text} as timestamp)
        when regexp_full_match({text}, '{_CLEAR_TIME}') then try_cast(
            regexp_replace(trim({text}), ' ([-+][\\d:]+)$', '\\1') as timestamptz
        )::timestamp
        when regexp_full_match(trim({text}), '{_SHORTENED}') then null
        when {number} between 1e15 and 4e15 then make_timestamp({number})
        when {number} between 1e12 and 4e12 then make_timestamp({number} * 1000)
        when {number} between 1e9 and 4e9 then make_timestamp(({text}::double * 1e6)::bigint)
        end"""


def _nested(column: Column, text: str) -> str:
    name = "concat_ws('.', {0}.project_id, {0}.dataset_id, {0}.table_id)"
    match column.kind:
        case Kind.TEXT_LIST:
            return _from_json(text, ["VARCHAR"])
        case Kind.TAGS:
            return f"""if(starts_with({text}, '['),
                try(map_from_entries(from_json({text}, '{json.dumps(_PAIRS)}'))),
                {_from_json(text, "MAP(VARCHAR, VARCHAR)")})"""
        case Kind.RELATION:
            named = f"lambda t: if(t is null, null, {name.format('t')})"
            one = f"list_transform([{_from_json(text, _RELATION)}], {named})"
            return f"if(starts_with({text}, '{{'), {one}[1], nullif({text}, 'null'))"
        case _:
            return f"list_transform({_from_json(text, [_RELATION])}, lambda t: {name.format('t')})"


def _from_json(text: str, shape: Any) -> str:
    return f"try(from_json({text}, {sql_string(json.dumps(shape))}))"
