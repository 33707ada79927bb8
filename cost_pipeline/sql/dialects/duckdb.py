"""DuckDB. The tests check these facts against DuckDB itself."""

from cost_pipeline.sql.dialects.dialect import Dialect, lists, pairs

_SCALARS = """
Add: N N -> N | DATE INTEGER -> DATE | INTEGER DATE! -> DATE | INTERVAL INTERVAL -> INTERVAL
  | TIMESTAMP INTERVAL -> TIMESTAMP | TIMESTAMPTZ INTERVAL -> TIMESTAMPTZ | TIME INTERVAL -> TIME
  | INTERVAL TIMESTAMPTZ/TIME -> ? | DATE TIME -> TIMESTAMP | TIME DATE -> TIMESTAMP
  | ARRAY! ARRAY -> ?
Sub: N N -> N | DATE INTEGER -> DATE | DATE DATE -> BIGINT | INTERVAL INTERVAL -> INTERVAL
  | TIMESTAMP INTERVAL -> TIMESTAMP | TIMESTAMPTZ INTERVAL -> TIMESTAMPTZ | TIME INTERVAL -> TIME
  | TIMESTAMPTZ TIMESTAMPTZ -> INTERVAL
Mul: N N -> N | INTERVAL! DOUBLE -> INTERVAL | DOUBLE INTERVAL! -> INTERVAL
Div: DOUBLE DOUBLE -> DOUBLE | FLOAT! ANY -> ? | ANY FLOAT! -> ? | INTERVAL! DOUBLE -> INTERVAL
Mod mod: N N -> N
IntDiv BitwiseAnd BitwiseOr BitwiseNot: INTEGER* -> ? | INT! INT! -> INT | BIGINT! INTEGER -> BIGINT
  | ... -> ?
abs: N -> N | INTERVAL! -> INTERVAL
round trunc: N ANY? -> N
ceil floor: DOUBLE! -> DOUBLE | DECIMAL! -> DECIMAL | N -> ?
sign: DOUBLE -> TINYINT
Pow pow sqrt cbrt exp ln log log2 log10 sin cos tan cot asin acos atan atan2 sinh cosh tanh degrees
  radians pi gamma lgamma even: DOUBLE* -> DOUBLE
isnan isinf isfinite: ... -> BOOLEAN
Neg: N -> $1 | INTERVAL -> $1

lower upper trim ltrim rtrim substring replace regexp_replace left right lpad rpad reverse translate
  split_part strip_accents nfc_normalize url_encode url_decode format printf: TEXT ... -> TEXT
regexp_extract: TEXT ANY INTEGER? ANY? -> TEXT | TEXT ANY ARRAY! ANY? -> ?
repeat: TEXT ANY -> TEXT | ... -> ?
concat: ARRAY<T>!* -> ARRAY<T> | ... -> TEXT
DPipe: TEXT! ANY* -> TEXT | ANY TEXT! ANY* -> TEXT | ARRAY<T>!* -> ARRAY<T> | ... -> ?
md5 sha1 sha256: TEXT/BINARY -> TEXT
concat_ws hex to_hex bin base64 to_base64 chr typeof array_to_string dayname
  monthname json_type decode: ... -> TEXT
JSONExtractScalar json_extract_string: ANY ARRAY! -> ARRAY<TEXT> | ... -> TEXT
JSONExtract json_extract: ANY ARRAY! -> ARRAY<JSON> | ... -> JSON
to_json json json_object json_array json_merge_patch: ... -> JSON
length: TEXT/ARRAY -> BIGINT
strlen strpos instr levenshtein damerau_levenshtein hamming bit_length: TEXT ... -> BIGINT
array_length octet_length: ... -> BIGINT
ascii unicode list_position: ... -> INT
jaccard jaro_similarity jaro_winkler_similarity: ... -> DOUBLE
hash: ... -> UBIGINT
starts_with ends_with prefix suffix regexp_matches regexp_full_match: TEXT ... -> BOOLEAN
list_contains: ARRAY<T> T -> BOOLEAN
contains list_has_any list_has_all json_valid json_exists: ... -> BOOLEAN
string_split string_split_regex regexp_split_to_array: TEXT ... -> ARRAY<TEXT>
regexp_extract_all: TEXT ANY INTEGER? ANY? -> ARRAY<TEXT> | TEXT ANY ARRAY! ANY? -> ?

year quarter month day hour minute second millisecond microsecond week weekofyear dayofweek isodow
  dayofyear dayofmonth isoyear yearweek decade century weekday: TIMESTAMPTZ/TIME/INTERVAL -> BIGINT
Extract date_part: 'epoch'/'julian' TIMESTAMPTZ/TIME/INTERVAL -> DOUBLE | ARRAY! ANY -> ?
  | ANY TIMESTAMPTZ/TIME/INTERVAL -> BIGINT
epoch julian: TIMESTAMPTZ/TIME/INTERVAL -> DOUBLE
epoch_us epoch_ns: ... -> BIGINT
epoch_ms: INTEGER -> TIMESTAMP | TIMESTAMPTZ/TIME/INTERVAL -> BIGINT
date_diff date_sub: TEXT TIMESTAMPTZ/TIME TIMESTAMPTZ/TIME -> BIGINT
date_trunc: TEXT TIMESTAMP! -> TIMESTAMP | TEXT TIMESTAMPTZ -> TIMESTAMPTZ | TEXT DATE -> ?
  | TEXT INTERVAL -> INTERVAL
date_add: TIMESTAMP INTERVAL -> TIMESTAMP | TIMESTAMPTZ INTERVAL -> TIMESTAMPTZ | ... -> ?
time_bucket: ANY DATE/TIMESTAMP/TIMESTAMPTZ ... -> $2 | ... -> ?
last_day: TIMESTAMPTZ -> DATE
make_date: INTEGER* -> DATE | STRUCT! -> DATE
strftime: TIMESTAMPTZ TEXT -> TEXT | TEXT TIMESTAMPTZ -> TEXT
strptime try_strptime: TEXT ANY -> ?
make_timestamp: ... -> TIMESTAMP
to_timestamp make_timestamptz: ... -> TIMESTAMPTZ
make_time: ... -> TIME
AtTimeZone: TIMESTAMP! ANY -> TIMESTAMPTZ | TIMESTAMPTZ! ANY -> TIMESTAMP | ... -> ?
to_years to_months to_weeks to_days to_hours to_minutes to_seconds: ... -> INTERVAL

list_value: T* -> ARRAY<T>
list_distinct list_sort list_reverse_sort list_reverse list_filter: ARRAY<T> ... -> ARRAY<T>
list_concat: ARRAY<T>* -> ARRAY<T>
list_append: ARRAY<T> T -> ARRAY<T>
list_transform: ARRAY<T> U -> ARRAY<U>
list_min list_max list_first list_last flatten: ARRAY<T> -> T
Bracket list_extract: ARRAY<T> INTEGER -> T | MAP<K,V> ANY -> V | TEXT! ANY -> TEXT
  | ARRAY/TEXT/STRUCT ... -> ?
map_keys: MAP<K,V> -> ARRAY<K>
map_values: MAP<K,V> -> ARRAY<V>
struct_extract: ... -> ?
"""
_AGGREGATES = """
sum: INTEGER/BOOLEAN! -> INT128 | DECIMAL -> DECIMAL | DOUBLE -> DOUBLE | INTERVAL! -> ?
avg: DOUBLE -> DOUBLE | TIMESTAMPTZ!/DATE!/TIMESTAMP!/TIME!/INTERVAL! -> ?
count_if: ANY -> INT128
approx_count_distinct grouping grouping_id: ... -> BIGINT
bool_and bool_or: ANY -> BOOLEAN
first last mode bit_and bit_or bit_xor: T -> T
stddev_samp stddev_pop var_samp var_pop corr covar_pop covar_samp skewness kurtosis product fsum
  favg geomean sem regr_slope regr_intercept regr_r2: DOUBLE* -> DOUBLE
entropy: ANY -> DOUBLE
median: INTEGER!/DOUBLE! -> DOUBLE | ... -> ?
percentile percentile_cont percentile_disc approx_percentile mad histogram: ... -> ?
array_agg: T -> ARRAY<T>
string_agg: ... -> TEXT
json_group_array json_group_object: ... -> JSON
"""
_OTHERS = """
unnest: ARRAY<T> -> T | ... -> ?
random: -> DOUBLE
uuid gen_random_uuid: -> UUID
localtimestamp: -> TIMESTAMP
"""

DUCKDB = Dialect(
    "duckdb",
    alias_in_where="column_first",
    subqueries_are_lateral=True,
    checks_unused_ctes=False,
    keeps_stored_case=True,
    numbers_repeated_names=True,
    ignores_absent_renames=True,
    using_columns_come_first=False,
    values_columns=("col", 0),
    unnest_gives_fields="in_select",
    names_pivots_by_value=True,
    decimal_digits="duckdb",
    shrinks_whole_literals=True,
    literal_types=pairs("#whole=INT #fraction=DECIMAL"),
    coercions=lists("""
        #whole TINYINT SMALLINT INT BIGINT INT128: INTEGER DOUBLE BOOLEAN
        #fraction: DECIMAL DOUBLE BOOLEAN
        DECIMAL FLOAT: DOUBLE BOOLEAN
        DOUBLE TEXT: BOOLEAN
        DATE: TIMESTAMP TIMESTAMPTZ
        TIMESTAMP: TIMESTAMPTZ
        BOOLEAN TIMESTAMPTZ TIME INTERVAL ARRAY STRUCT MAP:
    """),
    mixable=lists("""
        date: instant
        boolean: number
    """),
    equatable=lists("""
        text number boolean: number date instant time boolean binary interval array struct map
    """),
    unions_as_text=True,
    scalars=_SCALARS,
    aggregates=_AGGREGATES,
    others=_OTHERS,
    function_synonyms=pairs("""
        ifnull=coalesce substr=substring ceiling=ceil power=pow len=length lcase=lower ucase=upper
        char_length=length now=current_timestamp today=current_date mean=avg stddev=stddev_samp
        variance=var_samp list=array_agg countif=count_if datediff=date_diff datepart=date_part
        datetrunc=date_trunc split=string_split str_split=string_split string_to_array=string_split
        array_contains=list_contains array_transform=list_transform array_filter=list_filter
        array_concat=list_concat array_distinct=list_distinct array_sort=list_sort
    """),
    cast_functions=pairs("date=DATE"),
    chains_calls=True,
    divides_exactly=True,
)
