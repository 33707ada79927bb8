"""Snowflake, from its manual. It casts almost anything, so no operand is called wrong."""

from cost_pipeline.sql.dialects.dialect import Dialect, lists, pairs

_SCALARS = """
Add Sub: N N -> N | DATE DECIMAL -> DATE | DATE DATE -> DECIMAL
  | TIMESTAMP/TIMESTAMPTZ/TIMESTAMPLTZ INTERVAL -> $1 | ... -> ?
Mul Div Mod mod div0 div0null abs zeroifnull nullifzero: N N? -> N
round ceil floor: N ... -> N
trunc: N ANY? -> N | ... -> ?
sqrt cbrt exp ln log pow square sin cos tan asin acos atan atan2 degrees radians pi haversine
  to_double try_to_double: ... -> DOUBLE
length strpos charindex regexp_count regexp_instr editdistance ascii array_size hash to_number
  try_to_number to_decimal try_to_decimal to_numeric year quarter month day hour minute second week
  weekofyear weekiso dayofweek dayofweekiso dayofyear dayofmonth Extract: ... -> DECIMAL
nvl2: ANY T T -> T
lower upper initcap trim ltrim rtrim replace regexp_replace regexp_substr split_part translate
  repeat concat_ws md5 sha1 sha2 to_char to_varchar to_json typeof array_to_string dayname
  monthname chr json_extract_path_text base64_encode hex_encode: ... -> TEXT
substring left right lpad rpad reverse: TEXT ... -> TEXT | BINARY ... -> BINARY
concat DPipe: TEXT! ANY* -> TEXT | ANY TEXT! ANY* -> TEXT | ... -> ?
contains startswith endswith regexp_like rlike equal_null array_contains to_boolean try_to_boolean
  is_null_value: ... -> BOOLEAN
parse_json try_parse_json to_variant get get_path JSONExtract Bracket: ... -> VARIANT
object_construct object_insert object_delete: ... -> OBJECT
Array array_construct array_construct_compact array_cat array_append split: ... -> ARRAY
datediff timestampdiff timediff: PART ANY ANY -> DECIMAL
dateadd timestampadd timeadd: PART ANY TIMESTAMP/TIMESTAMPTZ/TIMESTAMPLTZ/TIME -> $3
  | 'day'/'week'/'month'/'quarter'/'year' ANY DATE -> DATE | PART ANY ANY -> ?
date_trunc: PART DATE/TIMESTAMP/TIMESTAMPTZ/TIMESTAMPLTZ/TIME -> $2
add_months: DATE/TIMESTAMP/TIMESTAMPTZ/TIMESTAMPLTZ ANY -> $1
last_day: ANY PART? -> DATE
to_date try_to_date date date_from_parts next_day previous_day: ... -> DATE
to_timestamp to_timestamp_ntz try_to_timestamp try_to_timestamp_ntz: ... -> TIMESTAMP
to_timestamp_tz try_to_timestamp_tz: ... -> TIMESTAMPTZ
to_timestamp_ltz try_to_timestamp_ltz: ... -> TIMESTAMPLTZ
convert_timezone: ANY ANY -> TIMESTAMPTZ | ANY ANY ANY -> TIMESTAMP
to_time try_to_time time_from_parts: ... -> TIME
"""
_AGGREGATES = """
count: ... -> DECIMAL(18,0)
count_if approx_count_distinct hll hash_agg grouping: ... -> DECIMAL
sum avg median: N -> N
stddev_samp stddev_pop corr covar_pop covar_samp approx_percentile: ... -> DOUBLE
var_samp var_pop percentile_cont percentile_disc: ... -> ?
mode: T -> T
booland_agg boolor_agg: ... -> BOOLEAN
string_agg: ... -> TEXT
array_agg array_unique_agg array_union_agg: ... -> ARRAY
object_agg: ... -> OBJECT
"""
_OTHERS = """
row_number: ... -> DECIMAL(18,0)
rank dense_rank ntile random seq4 seq8: ... -> DECIMAL
current_timestamp: ... -> TIMESTAMPLTZ
sysdate: -> TIMESTAMP
uuid_string: ... -> TEXT
"""

SNOWFLAKE = Dialect(
    "snowflake",
    unquoted_case="upper",
    quoted_case_matters=True,
    table_case_matters=True,
    alias_in_where="column_first",
    alias_in_join=True,
    alias_in_group="either",
    subqueries_are_lateral=True,
    ctes_are_recursive=True,
    checks_unused_ctes=False,
    # A catalog says NUMBER whatever the digits are, so the bare word tells none.
    type_synonyms=pairs("""
        TINYINT=DECIMAL(38,0) SMALLINT=DECIMAL(38,0) INT=DECIMAL(38,0) BIGINT=DECIMAL(38,0)
        FLOAT=DOUBLE NUMBER=DECIMAL(?)
    """),
    literal_types=pairs("#whole=DECIMAL #fraction=DECIMAL"),
    coercions=lists("""
        #whole #fraction: DECIMAL
        #string: TEXT
        DECIMAL DOUBLE TEXT BOOLEAN BINARY DATE TIME TIMESTAMP TIMESTAMPTZ TIMESTAMPLTZ INTERVAL:
    """),
    refuses_types=False,
    mixable=lists("#string: date instant time"),
    scalars=_SCALARS,
    aggregates=_AGGREGATES,
    others=_OTHERS,
    function_synonyms=pairs("""
        ifnull=coalesce nvl=coalesce iff=if substr=substring power=pow len=length
        stddev=stddev_samp variance=var_samp getdate=current_timestamp
    """),
    table_functions=lists("flatten: SEQ KEY PATH INDEX VALUE THIS"),
    cast_functions=pairs("date=DATE to_date=DATE"),
)
