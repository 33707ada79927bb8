"""Types that SQL leaves unknown, until a catalog or a contract names them or their operands."""

from cost_pipeline.sql import types
from cost_pipeline.sql.scope import Recipe

_MAX_DEPTH = 6


class LearntTypes:
    def __init__(self, dialect: str) -> None:
        self._dialect = dialect
        self.recipes: dict[str, Recipe] = {}
        self.named: dict[str, str] = {}

    def type_of(self, kind: str, depth: int = _MAX_DEPTH) -> str:
        """`kind` itself, unless it or what it is made from has been named since."""
        if kind in self.named or kind not in self.recipes or not (depth and self.named):
            return self.named.get(kind, kind)
        op, detail, operands = self.recipes[kind]
        known = {operand: self.type_of(operand, depth - 1) for operand in set(operands)}
        result = types.result_type(op, detail, [known[k] for k in operands], self._dialect)
        return types.settled(result, self._dialect) if result and types.is_known(result) else kind
