"""Databricks SQL and Spark SQL. The tests check these facts against Spark's analyser.

We cannot see whether ANSI mode is on. So an operand is refused only if both modes refuse it, and
a result has a type only if both give the same one. TIMESTAMP_NTZ is `TIMESTAMP` here, and
TIMESTAMP is `TIMESTAMPTZ`.
"""

from cost_pipeline.sql.dialects.dialect import Dialect, lists, pairs, words

_SCALARS = """
Add Sub try_add try_subtract: N N -> N | DATE INTEGER -> DATE | INTEGER DATE! -> DATE
  | DATE 'day'/'week'/'month'/'year' -> DATE | DATE 'hour'/'minute'/'second' -> TIMESTAMPTZ
  | TIMESTAMPTZ INTERVAL -> $1 | TIMESTAMP INTERVAL -> $1 | DATE INTERVAL -> ?
  | INTERVAL INTERVAL -> INTERVAL | INTERVAL DATE -> ?
  | DATE!/TIMESTAMP!/TIMESTAMPTZ! DATE!/TIMESTAMP!/TIMESTAMPTZ! -> INTERVAL
  | TEXT! ANY -> ? | ANY TEXT! -> ?
Mul Mod try_multiply try_mod mod pmod: N N -> N | INTERVAL! DOUBLE -> INTERVAL
  | DOUBLE INTERVAL! -> INTERVAL | DOUBLE DOUBLE -> ?
Div try_divide: DOUBLE DOUBLE -> DOUBLE | DECIMAL DECIMAL -> DECIMAL | INTERVAL! ANY -> ?
IntDiv div: DOUBLE/INTERVAL DOUBLE/INTERVAL -> BIGINT
Neg: N -> $1 | INTERVAL -> $1 | TEXT! -> DOUBLE
abs negative positive: N -> N | INTERVAL! -> INTERVAL | TEXT! -> DOUBLE
round bround: N ANY? -> N | TEXT! ANY? -> DOUBLE
ceil floor: DOUBLE -> BIGINT | DECIMAL -> DECIMAL | ANY ANY -> DECIMAL
sqrt cbrt exp expm1 ln log log10 log2 log1p pow sin cos tan cot sec csc asin acos atan atan2 sinh
  cosh tanh asinh acosh atanh degrees radians hypot rint e pi: DOUBLE* -> DOUBLE
sign signum jaro_winkler_similarity: ... -> DOUBLE
months_between: DATE DATE ANY? -> DOUBLE
nanvl: DOUBLE! DOUBLE -> DOUBLE | ... -> ?
nullifzero: N -> N | ... -> ?
zeroifnull: BIGINT!/INT!/DOUBLE! -> $1 | ... -> ?
BitwiseAnd BitwiseOr BitwiseXor BitwiseNot: N* -> N | ... -> ?
shiftleft shiftright shiftrightunsigned BitwiseLeftShift BitwiseRightShift:
  BIGINT! ANY -> BIGINT | INT! ANY -> INT | ... -> ?
bit_get getbit: ... -> TINYINT
Where: BOOLEAN! -> BOOLEAN
When: BOOLEAN ANY -> $2 | TEXT! ANY -> refused
nvl2: ANY T T -> T

lower upper initcap soundex replace translate regexp_replace regexp_extract regexp_substr repeat
  split_part substring_index format_string printf url_encode url_decode try_url_decode parse_url
  try_parse_url mask quote: TEXT ... -> TEXT
get_json_object: TEXT! ANY -> TEXT
md5 sha sha1 sha2 base64: TEXT!/BINARY ANY? -> TEXT
array_join: ARRAY ... -> TEXT
date_format: DATE TEXT -> TEXT
unix_timestamp to_unix_timestamp: DATE? ANY? -> BIGINT
elt: ANY TEXT* -> TEXT | ANY BINARY!* -> BINARY
trim ltrim rtrim btrim lpad rpad: TEXT ... -> TEXT | BINARY! ... -> ?
substring left overlay: TEXT ... -> TEXT | BINARY! ... -> BINARY
right: TEXT ANY -> TEXT
concat DPipe: TEXT* -> TEXT | BINARY* -> BINARY | ARRAY<T>* -> ARRAY<T>
reverse: TEXT -> TEXT | ARRAY<T> -> ARRAY<T> | BINARY -> ?
concat_ws to_base32 hex bin conv chr space format_number to_char to_varchar typeof
  to_csv to_xml schema_of_json schema_of_csv schema_of_xml schema_of_variant
  from_unixtime dayname monthname xpath_string collation make_valid_utf8
  validate_utf8 try_validate_utf8: ... -> TEXT
to_json: STRUCT/ARRAY/MAP/VARIANT ... -> TEXT
Decode decode: ... -> TEXT
length bit_length octet_length ascii instr locate strpos levenshtein find_in_set regexp_count
  regexp_instr json_array_length: TEXT ... -> INT
st_srid hash bit_count xpath_int: ... -> INT
crc32 xxhash64 factorial width_bucket array_position xpath_long hll_sketch_estimate bitmap_count
  bitmap_bit_position bitmap_bucket_number theta_sketch_estimate kll_sketch_get_n_bigint
  kll_sketch_get_n_float kll_sketch_get_n_double: ... -> BIGINT
xpath_double xpath_number tuple_sketch_estimate_double tuple_sketch_estimate_integer
  tuple_sketch_theta_double tuple_sketch_theta_integer tuple_sketch_summary_double: ... -> DOUBLE
xpath_float vector_cosine_similarity vector_inner_product vector_l2_distance vector_norm:
  ... -> FLOAT
xpath_short: ... -> SMALLINT
vector_normalize: ... -> ARRAY<FLOAT>
contains startswith endswith like ilike rlike regexp regexp_like isnull isnotnull isnan equal_null
  luhn_check is_valid_variant is_valid_utf8 is_variant_null xpath_boolean: ... -> BOOLEAN
split regexp_extract_all json_object_keys xpath: TEXT ... -> ARRAY<TEXT>
sentences: ... -> ARRAY<ARRAY<TEXT>>
str_to_map: ... -> MAP<TEXT,TEXT>
from_base32 unhex unbase64 encode to_binary try_to_binary aes_encrypt aes_decrypt
  try_aes_decrypt hll_union: ... -> BINARY
to_number try_to_number: ... -> DECIMAL
parse_json try_parse_json to_variant_object variant_set variant_insert variant_delete
  variant_array_append variant_strip_nulls try_variant_set try_variant_insert
  try_variant_array_append: ... -> VARIANT
from_json from_csv from_xml: TEXT!/VARIANT SCHEMA ... -> $2
variant_get try_variant_get: ANY ANY -> VARIANT | ANY ANY SCHEMA -> $3
JSONExtract: TEXT ANY -> TEXT | VARIANT! ANY -> VARIANT

year quarter month day dayofweek dayofyear weekday weekofyear hour minute second: DATE -> INT
Extract date_part datepart: 'second'/'seconds'/'sec'/'secs'/'s' DATE -> DECIMAL(8,6)
  | ANY DATE -> INT | ANY INTERVAL! -> ?
datediff: DATE DATE -> INT | PART DATE DATE -> BIGINT
timestampdiff timediff: PART DATE DATE -> BIGINT
date_add: DATE INTEGER/TEXT -> DATE | PART ANY TIMESTAMP! -> TIMESTAMP
  | PART ANY DATE -> TIMESTAMPTZ
timestampadd: PART ANY TIMESTAMP! -> TIMESTAMP | PART ANY DATE -> TIMESTAMPTZ
date_sub: DATE INTEGER/TEXT -> DATE
add_months last_day next_day trunc: DATE ANY? -> DATE
date_trunc: TEXT DATE -> TIMESTAMPTZ
from_utc_timestamp to_utc_timestamp: DATE TEXT -> TIMESTAMPTZ
to_date try_to_date make_date date_from_unix_date: ... -> DATE
to_timestamp try_to_timestamp to_timestamp_ltz make_timestamp make_timestamp_ltz try_make_timestamp
  try_make_timestamp_ltz timestamp_seconds timestamp_millis timestamp_micros: ... -> TIMESTAMPTZ
window_time: ... -> TIMESTAMPTZ
to_timestamp_ntz make_timestamp_ntz try_make_timestamp_ntz convert_timezone: ... -> TIMESTAMP
unix_date: ANY -> INT
unix_seconds unix_millis unix_micros: ANY -> BIGINT
make_interval try_make_interval make_dt_interval make_ym_interval: ... -> INTERVAL

array: T* -> ARRAY<T>
size cardinality array_size: ARRAY/MAP -> INT
array_contains arrays_overlap exists forall: ARRAY ANY -> BOOLEAN
array_distinct array_compact array_sort sort_array slice filter: ARRAY<T> ... -> ARRAY<T>
array_union array_intersect array_except: ARRAY<T> ARRAY<T> -> ARRAY<T>
array_append array_prepend array_remove: ARRAY<T> T -> ARRAY<T>
array_insert: ARRAY<T> ANY T -> ARRAY<T>
array_min array_max get flatten: ARRAY<T> ANY? -> T
array_repeat: T ANY -> ARRAY<T>
sequence: T T ANY? -> ARRAY<T>
transform: ARRAY<T> U -> ARRAY<U>
zip_with: ARRAY ARRAY U -> ARRAY<U>
aggregate reduce: ARRAY T ANY -> T | ARRAY ANY ANY U -> U
element_at try_element_at Bracket: ARRAY<T> ANY -> T | MAP<K,V> ANY -> V | STRUCT! ANY -> ?
map: K V ... -> MAP<K,V>
map_from_arrays: ARRAY<K> ARRAY<V> -> MAP<K,V>
map_zip_with: MAP<K,V> MAP U -> MAP<K,U>
map_keys: MAP<K,V> -> ARRAY<K>
map_values: MAP<K,V> -> ARRAY<V>
map_entries: MAP<K,V> -> ARRAY<STRUCT<key:K,value:V>>
map_contains_key: MAP ANY -> BOOLEAN
map_concat: MAP<K,V>* -> MAP<K,V>
map_filter: MAP<K,V> ANY -> MAP<K,V>
transform_keys: MAP<K,V> U -> MAP<U,V>
transform_values: MAP<K,V> U -> MAP<K,U>
raise_error: ... -> #null
"""
_AGGREGATES = """
sum try_sum: INTEGER -> BIGINT | DOUBLE -> DOUBLE | DECIMAL -> DECIMAL | INTERVAL! -> INTERVAL
  | TIMESTAMPTZ! -> DOUBLE
avg try_avg: DOUBLE -> DOUBLE | DECIMAL -> DECIMAL | INTERVAL! -> INTERVAL | TIMESTAMPTZ! -> DOUBLE
count_if: BOOLEAN -> BIGINT
approx_count_distinct regr_count grouping_id: ... -> BIGINT
grouping: ... -> TINYINT
bool_and bool_or any: BOOLEAN -> BOOLEAN
first last mode bit_and bit_or bit_xor: T ... -> T
stddev_samp stddev_pop var_samp var_pop corr covar_pop covar_samp skewness kurtosis regr_slope
  regr_intercept regr_r2 regr_sxx regr_sxy regr_syy: DOUBLE* -> DOUBLE
regr_avgx regr_avgy: INTEGER!/DOUBLE! INTEGER!/DOUBLE! -> DOUBLE | ... -> ?
approx_top_k: T ... -> ARRAY<STRUCT<item:T,count:BIGINT>>
vector_avg vector_sum: ... -> ARRAY<FLOAT>
median: DOUBLE -> DOUBLE | INTERVAL! -> INTERVAL
percentile: ANY ARRAY! ... -> ARRAY<DOUBLE> | DOUBLE DOUBLE ... -> DOUBLE | ... -> ?
percentile_cont percentile_disc: ... -> DOUBLE
approx_percentile: T ARRAY! ... -> ARRAY<T> | N DOUBLE ... -> N | ... -> ?
array_agg collect_set: T -> ARRAY<T>
string_agg: TEXT ... -> TEXT | BINARY! ... -> BINARY
hll_sketch_agg hll_union_agg count_min_sketch bitmap_construct_agg bitmap_or_agg: ... -> BINARY
schema_of_variant_agg schema_of_json_agg: ... -> TEXT
"""
_OTHERS = """
row_number rank dense_rank ntile spark_partition_id: ... -> INT
explode explode_outer: ARRAY<T> -> T | MAP! -> ?
rand random randn: ... -> DOUBLE
monotonically_increasing_id input_file_block_length input_file_block_start: -> BIGINT
localtimestamp: -> TIMESTAMP
shuffle: ARRAY<T> ... -> ARRAY<T>
uuid randstr user current_catalog current_database current_schema current_timezone version
  input_file_name current_path reflect try_reflect java_method: ... -> TEXT
"""

DATABRICKS = Dialect(
    "databricks",
    quote="`",
    casts_keep_names=True,
    keywords_name_columns=True,
    values_columns=("col", 1),
    names_pivots_by_value=True,
    grouping_columns=words("window session_window"),
    field_of_array="array",
    type_synonyms=pairs("DECIMAL=DECIMAL(10,0) TIMESTAMPLTZ=TIMESTAMPTZ"),
    decimal_digits="spark",
    literal_types=pairs("#whole=INT #fraction=DECIMAL"),
    coercions=lists("""
        #whole: INT INTEGER DOUBLE DECIMAL TEXT
        TINYINT SMALLINT INT BIGINT: INTEGER DOUBLE DECIMAL TEXT
        #fraction: DECIMAL DOUBLE TEXT
        DECIMAL FLOAT: DOUBLE TEXT
        #string TEXT: TEXT DOUBLE DATE BOOLEAN
        TIMESTAMP TIMESTAMPTZ: DATE TEXT
        DOUBLE DATE BOOLEAN BINARY INTERVAL: TEXT
        ARRAY STRUCT MAP:
    """),
    mixable=lists("""
        #string text: number date instant time boolean binary interval
        date: instant
    """),
    equatable=lists("boolean: number"),
    text_literals_adapt=False,
    no_equality=words("MAP"),
    no_order=words("MAP"),
    no_distinct=words("MAP"),
    no_cast=lists("""
        text date instant: array struct map
        number boolean: array struct map date
        binary: array struct map number boolean date instant
        array struct map: number boolean binary date instant
    """),
    scalars=_SCALARS,
    aggregates=_AGGREGATES,
    others=_OTHERS,
    function_synonyms=pairs("""
        ifnull=coalesce nvl=coalesce iff=if substr=substring ceiling=ceil power=pow len=length
        char_length=length character_length=length lcase=lower ucase=upper dayofmonth=day
        dateadd=date_add date_diff=datediff now=current_timestamp getdate=current_timestamp
        curdate=current_date mean=avg std=stddev_samp stddev=stddev_samp variance=var_samp
        collect_list=array_agg every=bool_and some=bool_or percentile_approx=approx_percentile
    """),
    cast_functions=pairs("""
        date=DATE timestamp=TIMESTAMPTZ to_timestamp=TIMESTAMPTZ string=TEXT
        boolean=BOOLEAN tinyint=TINYINT smallint=SMALLINT int=INT bigint=BIGINT float=FLOAT
        double=DOUBLE decimal=DECIMAL(10,0) binary=BINARY
    """),
    exact_sum="SUM(CAST({} AS DECIMAL(38, 0)))",
)
