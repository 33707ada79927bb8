"""What every rule is given, and the phrases that they share."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date

from cost_pipeline.check.cost.usage import Usage
from cost_pipeline.check.next_run.comparison import Comparison
from cost_pipeline.check.next_run.node_run import NodeRun
from cost_pipeline.check.report import Effect, Finding, NotChecked
from cost_pipeline.check.rules.rule import quoted
from cost_pipeline.manifest.project import Consumer, Node
from cost_pipeline.sql import types


@dataclass(frozen=True)
class Context:
    comparison: Comparison
    runs: Mapping[str, NodeRun]
    usage: Usage | None
    today: date

    @property
    def dialect(self) -> str:
        return self.comparison.dialect

    def name(self, uid: str) -> str:
        return quoted(self.comparison.label(uid))

    def stored_type(self, run: NodeRun, key: str) -> str | None:
        """The family of the type that the catalog gives a column of the node's own table."""
        # Loaded only now, because it needs sqlglot.
        from cost_pipeline.sql.type_names import read_type

        columns = run.old.catalog.columns if run.old and run.old.catalog else ()
        kinds = (read_type(c.data_type, self.dialect) for c in columns if c.name.lower() == key)
        return next(filter(types.is_known, map(types.family, kinds)), None)

    def rename_hint(self, cause: str, key: str) -> str | None:
        """The name that the causing edit seems to have given a column."""
        return self.runs[cause].diff.likely_new_name(key) if cause in self.runs else None


def findings(
    rule: str,
    effect: Effect,
    subject: Node | Consumer,
    causes: Iterable[str],
    message: str,
    fix: str,
    columns: Iterable[str] = (),
) -> Iterator[Finding]:
    """One for each cause, so that acknowledging one edit never hides another."""
    for cause in sorted(causes):
        yield Finding(
            rule=rule,
            effect=effect,
            node=subject.unique_id,
            cause=cause,
            columns=tuple(columns),
            message=message,
            fix=fix,
            file=subject.path,
            owner=subject.owner,
            url=subject.url if isinstance(subject, Consumer) else None,
        )


def unchecked(uid: str, causes: Iterable[str], reason: str, message: str) -> Iterator[NotChecked]:
    for cause in sorted(causes):
        yield NotChecked(node=uid, reason=reason, message=message, cause=cause)


def by_cause(run: NodeRun, keys: Iterable[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Each cause, in a list of one, with the columns that it is to blame for."""
    grouped: dict[str, list[str]] = {}
    for key in keys:
        for cause in run.blamed(key):
            grouped.setdefault(cause, []).append(key)
    return (([cause], grouped[cause]) for cause in sorted(grouped))


def is_strict(test: Node) -> bool:
    """One bad row anywhere in the table fails the test."""
    return test.config.other.keys().isdisjoint(("where", "severity", "error_if"))
