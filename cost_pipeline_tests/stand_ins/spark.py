"""The Databricks stand-in with local Spark as its engine, so that our SQL really runs on Spark.

Spark alone has one catalog and no Delta Lake. `system.` is therefore mapped to `spark_catalog.`,
and DELETE and CREATE OR REPLACE TABLE are spelled as what they do. Every query runs unchanged.
"""

import re

import pyarrow.parquet as pq
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from cost_pipeline_tests.stand_ins.databricks import DatabricksStandIn, StatementError

_CONFIG = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.datetime.java8API.enabled": "true",
    # The tables are tiny, so compiling code for them takes longer than running it.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
}


class SparkStandIn(DatabricksStandIn):
    def __init__(self, folder):
        super().__init__()
        self._folder = folder
        config = _CONFIG | {"spark.sql.warehouse.dir": str(folder / "warehouse")}
        self.spark = SparkSession.builder.master("local[1]").config(map=config).getOrCreate()

    def __exit__(self, *details):
        self.spark.stop()
        super().__exit__(*details)

    def add_table(self, name, rows):
        _, schema, table = name.split(".")
        file = self._folder / f"{name}.parquet"
        pq.write_table(rows, file)
        self.spark.sql(f"create schema if not exists {schema}")
        self.spark.read.parquet(str(file)).write.saveAsTable(f"{schema}.{table}", mode="overwrite")

    def execute(self, sql):
        sql = re.sub(r"\bsystem\.", "spark_catalog.", sql)
        try:
            if found := re.fullmatch(r"DELETE FROM (\S+) WHERE (.*)", sql):
                kept = self.spark.table(found[1]).where(f"({found[2]}) is not true")
                kept.localCheckpoint().write.insertInto(found[1], overwrite=True)
                sql = "select 1"
            elif found := re.match(r"CREATE OR REPLACE TABLE (\S+)", sql):
                self.spark.sql(f"drop table if exists {found[1]}")
                sql = sql.replace(" OR REPLACE", "", 1)
            return self.spark.sql(sql).toArrow()
        except PySparkException as error:
            raise StatementError(str(error)) from error
