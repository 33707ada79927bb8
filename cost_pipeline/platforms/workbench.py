"""What the warehouses' workbenches share."""

from cost_pipeline.check.cost.estimator import Field
from cost_pipeline.check.data.workbench import Workbench
from cost_pipeline.platforms.errors import WarehouseError
from cost_pipeline.sql.type_names import Described, describe_type


class DescribingWorkbench(Workbench):
    def has(self, relation_name: str) -> bool:
        try:
            self.describe(f"SELECT * FROM {relation_name}")
        except WarehouseError as error:
            # A table that requires a partition filter rejects this query, but is there.
            if error.reason not in ("not_found", "invalid"):
                raise
            return error.reason == "invalid"
        return True

    def field(self, name: str, spelled_type: str) -> Field:
        return _field(name, describe_type(spelled_type, self.dialect))


def _field(name: str, described: Described) -> Field:
    members = tuple(_field(*member) for member in described.members)
    return Field(
        name, described.data_type, "REPEATED" if described.repeated else "NULLABLE", members
    )
