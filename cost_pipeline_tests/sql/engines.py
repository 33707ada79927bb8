"""Real analysers. Each gives a query's columns and their types, or raises `RefusedError`."""

import json
import re
from unittest import mock

import duckdb


class RefusedError(Exception):
    pass


class DuckDb:
    dialect = "duckdb"

    def __init__(self):
        self._db = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})

    def describe(self, sql):
        try:
            return [row[:2] for row in self._db.execute(f"describe {sql}").fetchall()]
        except duckdb.Error as error:
            raise RefusedError(str(error)) from None


class ZetaSql:
    """The analyser of BigQuery's SQL. It has features that BigQuery lacks, and the reverse."""

    dialect = "bigquery"

    def __init__(self):
        from zetasql import api, types
        from zetasql.core.local_service import ZetaSqlLocalService
        from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2

        self._types, self._messages = types, local_service_pb2
        self._language = types.LanguageOptions.maximum_features()
        self._language.product_mode = types.ProductMode.PRODUCT_EXTERNAL
        # By its manual, BigQuery can neither compare arrays or JSON, nor read a string as bytes.
        lacks = "ARRAY_(ORDERING|EQUALITY|GREATEST)|JSON_TYPE_COMPARISON|STRING_LITERAL_TO_BYTES"
        self._language.enabled_language_features = [
            feature
            for feature in self._language.enabled_language_features
            if not re.search(lacks, types.LanguageFeature(feature).name)
        ]
        functions = types.ZetaSQLBuiltinFunctionOptions(language_options=self._language)
        catalog = api.CatalogBuilder("root").with_builtin_functions(functions).build()
        self._service = ZetaSqlLocalService.get_instance()
        self._request = types.AnalyzeRequest(
            options=types.AnalyzerOptions(language_options=self._language),
            registered_catalog_id=self._service.register_catalog(
                simple_catalog=catalog
            ).registered_id,
        ).to_proto()

    def describe(self, sql):
        from zetasql.core.exceptions import ServerError

        self._request.sql_statement = sql
        try:
            # The package's own wrapper takes longer to convert the answer than to get it.
            reply = self._service.wasm_client.call_grpc_func(
                "ZetaSqlLocalService_Analyze", self._request, self._messages.AnalyzeResponse
            )
        except ServerError as error:
            raise RefusedError(str(error)) from None
        columns = reply.resolved_statement.resolved_query_stmt_node.output_column_list
        return [(c.name.partition("$")[0], self._spelled(c.column.type)) for c in columns]

    def _spelled(self, kind):
        name = self._types.TypeKind(kind.type_kind).name.removeprefix("TYPE_")
        if name == "ARRAY":
            return f"ARRAY<{self._spelled(kind.array_type.element_type)}>"
        if name == "STRUCT" and kind.struct_type:
            fields = kind.struct_type.field
            listed = (f"`{f.field_name or '_'}` {self._spelled(f.field_type)}" for f in fields)
            return f"STRUCT<{', '.join(listed)}>"
        return "FLOAT64" if name == "DOUBLE" else name

    def function_calls(self):
        """A call for each signature of each function whose operands are of fixed types."""
        types = self._types
        kinds, counts = types.SignatureArgumentKind, types.FunctionEnums.ArgumentCardinality

        def operand(argument):
            if argument.kind == kinds.ARG_TYPE_FIXED:
                kind = self._spelled(argument.type)
                literal = {"ENUM": "day", "INT64": "1", "STRING": "'a'"}.get(kind)
                is_column = not literal or (kind != "ENUM" and argument is arguments[0])
                return f"(select cast(null as {kind}))" if is_column else literal
            return "[1]" if "ARRAY" in kinds(argument.kind).name else "1"

        for function in self._service.get_builtin_functions(
            language_options=self._language
        ).function:
            name = ".".join(function.name_path)
            over = " over (order by 1 + 1)" * (function.mode == types.FunctionEnums.Mode.ANALYTIC)
            for signature in function.signature if name[0] != "$" else ():
                arguments = [
                    a for a in signature.argument if a.options.cardinality != counts.OPTIONAL
                ]
                listed = ", ".join(map(operand, arguments))
                listed = listed.replace("1, day", "interval 1 day")
                yield name, f"select {name}({listed}){over} as v from (select 1)"


class Spark:
    """Databricks runs with ANSI mode on or off, so a query is refused only if both refuse it."""

    dialect = "databricks"

    def __init__(self, session):
        self._spark, self._analysers = session, []
        for mode in ("true", "false"):
            own = session.newSession()
            own.conf.set("spark.sql.ansi.enabled", mode)
            self._analysers.append(own._jsparkSession.sql)

    def describe(self, sql):
        """Where the modes differ, a type has both outcomes: `bigint or string`, `int or error`."""
        from py4j import java_gateway, protocol
        from pyspark.sql.types import StructType

        schemas = []
        # PySpark takes five times as long to convert an error as Spark does to find it.
        with mock.patch.object(java_gateway, "get_return_value", protocol.get_return_value):
            for analyse in self._analysers:
                try:
                    schemas.append(StructType.fromJson(json.loads(analyse(sql).schema().json())))
                except protocol.Py4JJavaError as error:
                    refusal = error.java_exception.getMessage()
                except ValueError as error:
                    refusal = f"PySpark cannot name its type: {error}"
        if not schemas:
            raise RefusedError(refusal)
        end = " or error" * (len(schemas) == 1)
        return [
            (fields[0].name, " or ".join(sorted({f.dataType.simpleString() for f in fields})) + end)
            for fields in zip(*schemas, strict=True)
        ]

    def function_calls(self):
        """The examples in each function's own help."""
        state = self._spark._jsparkSession.sessionState()
        names = state.functionRegistry().listFunction().iterator()
        while names.hasNext():
            name = names.next()
            text = state.functionRegistry().lookupFunction(name).get().getExamples()
            for example in re.findall(r"> (SELECT .*);", text)[:2]:
                yield name.funcName(), example.replace("_FUNC_", name.funcName())
