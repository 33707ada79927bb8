"""Rules for what reads the models without being a dbt node: the semantic layer, exposures, and
dashboards or people seen in the query history."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from cost_pipeline.check.report import Finding
from cost_pipeline.check.rules.context import Context, by_cause
from cost_pipeline.check.rules.rule import Entry, Rule, listed, quoted
from cost_pipeline.manifest.graph import reachable
from cost_pipeline.manifest.project import Consumer, Use

_KINDS = (
    "measure",
    "dimension",
    "entity",
    "metric",
    "exposure",
    "time_spine",
    "join",
    "virtual_table",
)
AT_RISK = {
    kind: Rule(
        f"{kind}_at_risk",
        "at_risk",
        "edit_consumer",
        f"The {kind.replace('_', ' ')} loses a column or a model that it reads.",
    )
    for kind in _KINDS
}
BUILT_ON_BROKEN = Rule(
    "built_on_broken",
    "at_risk",
    "edit_consumer",
    "A metric, saved query or exposure is built on something at risk.",
)
OUTSIDE_READER = Rule(
    "outside_reader",
    "at_risk",
    "tell_readers",
    "A dashboard or a person lately read what goes away, declared or not.",
)
DEFINITION_CHANGES = Rule(
    "definition_changes", "note", None, "A measure or metric reads a column whose logic changes."
)
METRIC_REMOVED = Rule("metric_removed", "note", None, "A metric is removed.")
EXPOSURE_GOES_STALE = Rule(
    "exposure_goes_stale", "note", None, "An exposure's model fails or is skipped."
)


def consumers_at_risk(context: Context) -> Iterator[Entry]:
    base, head = context.comparison.base.consumers, context.comparison.head.consumers
    users: dict[str, list[str]] = defaultdict(list)
    for consumer in head.values():
        was = base.get(consumer.unique_id)
        for needed in {*consumer.needs, *(was.needs if was and was.uses == consumer.uses else ())}:
            users[needed].append(consumer.unique_id)

    def with_reach(finding: Finding) -> Finding:
        return replace(finding, reach=len(reachable([finding.node], users.__getitem__)))

    direct = [f for c in head.values() for use in c.uses for f in _use_at_risk(context, c, use)]
    direct += _removed_parts(context, users)
    yield from map(with_reach, direct)
    seen = {(finding.node, finding.cause) for finding in direct if finding.effect == "at_risk"}
    for finding in (finding for finding in direct if finding.effect == "at_risk"):
        broken = head.get(finding.node) or base[finding.node]
        for uid in sorted(reachable([finding.node], users.__getitem__)):
            if (uid, finding.cause) not in seen:
                seen.add((uid, finding.cause))
                part = f"{broken.kind.replace('_', ' ')} {quoted(broken.name)}"
                message = f"{_title(head[uid])} is built on {part}."
                (built_on,) = BUILT_ON_BROKEN.findings(
                    head[uid], [finding.cause], message, finding.fix
                )
                yield with_reach(built_on)


def _use_at_risk(context: Context, consumer: Consumer, use: Use) -> Iterator[Finding]:
    comparison, title, rule = context.comparison, _title(consumer), AT_RISK[consumer.kind]
    model, forecast = context.name(use.node), context.forecasts.get(use.node)
    edit = comparison.edits.get(use.node)
    if edit and edit.kind == "removed":
        message = f"{title} reads {model}, which dbt no longer builds."
        fix = "Point it at another model, or retire it."
        yield from rule.findings(consumer, [use.node], message, fix)
    was = comparison.base.consumers.get(consumer.unique_id)
    named: tuple[str, ...] = ()
    if (
        use.expression
        and use.node in comparison.head.nodes
        and (forecast or not was or use not in was.uses)
    ):
        shape = comparison.shapes.of("head", use.node)
        named = comparison.queries.names_in(use.expression, {*shape.by_key, *shape.known_absent})
    if named and not (was and use in was.uses):
        yield from _new_use(context, consumer, use, named)
    if forecast is None:
        return
    gone = {
        *forecast.table.removed,
        *(key for key in forecast.drift.nulls if key in forecast.diff.removed),
    }
    for cause, keys in by_cause(forecast, sorted(gone & {*named} if use.expression else gone)):
        new_name = forecast.diff.likely_new_name(keys[0]) if len(keys) == 1 else None
        fate = f"likely renamed to {quoted(new_name)}" if new_name else "no longer provides"
        verb = "reads" if use.expression else "may read"
        message = f"{title} {verb} {listed(keys)}, which {model} {fate}."
        if not use.expression:
            fix = f"Ask {consumer.owner or 'its owner'} whether it uses {listed(keys)}."
        elif new_name:
            fix = f"Write {quoted(new_name)} in its expression."
        else:
            fix = f"Rewrite its expression without {listed(keys)}, or retire it."
        yield from rule.findings(consumer, [cause], message, fix, keys)
    for cause, keys in by_cause(forecast, sorted(forecast.table.retyped.keys() & {*named})):
        message = f"{title} reads {listed(keys)} of {model}, whose type changes."
        fix = "Check its expression, and anything that it is joined or compared with."
        yield from rule.findings(consumer, [cause], message, fix, keys)
    if consumer.kind in ("measure", "metric"):
        for cause, keys in by_cause(
            forecast, sorted(forecast.table.revalued.keys() & {*named}), of_values=True
        ):
            message = f"{title} reads {listed(keys)} of {model}, whose logic changes."
            yield from DEFINITION_CHANGES.findings(consumer, [cause], message, "", keys)


def _new_use(
    context: Context, consumer: Consumer, use: Use, named: tuple[str, ...]
) -> Iterator[Finding]:
    """A new or edited semantic expression names a column that its model lacks. dbt never checks
    that."""
    shape = context.comparison.shapes.of("head", use.node)
    missing = [key for key in named if not shape.find(key) and key not in shape.known_absent]
    if missing and shape.trusted:
        message = (
            f"{_title(consumer)} reads {listed(missing)}, which {context.name(use.node)} lacks."
        )
        rule, fix = AT_RISK[consumer.kind], "Correct its expression."
        yield from rule.findings(consumer, [consumer.unique_id], message, fix, missing)


def _removed_parts(context: Context, users: dict[str, list[str]]) -> Iterator[Finding]:
    """A dimension or entity that is gone while a filter still names it. dbt does not notice."""
    head = context.comparison.head.consumers
    for uid, gone in context.comparison.base.consumers.items():
        if uid in head or gone.kind not in ("dimension", "entity", "metric"):
            continue
        is_named = any(gone.name.rpartition(".")[2] in head[user].names for user in users[uid])
        message = f"{_title(gone)} is removed" + ", but a filter still names it." * is_named
        if is_named:
            fix = "Keep it, or update the filters that name it."
            yield from AT_RISK[gone.kind].findings(gone, [uid], message, fix)
        elif gone.kind == "metric":
            yield from METRIC_REMOVED.findings(gone, [uid], f"{message}.")


def stale_exposures(context: Context, found: list[Finding]) -> Iterator[Finding]:
    """Exposures whose model fails or is skipped. The failure already decides the verdict."""
    exposures = [c for c in context.comparison.head.consumers.values() if c.kind == "exposure"]
    unbuilt: dict[str, set[str]] = defaultdict(set)
    for failure in (f for f in found if f.effect == "fails") if exposures else ():
        unbuilt[failure.cause].update((failure.node, *failure.skips))
    for exposure in exposures:
        for cause, uids in unbuilt.items():
            if read := sorted(uids.intersection(use.node for use in exposure.uses)):
                names = listed(map(context.comparison.label, read))
                message = f"{_title(exposure)} goes stale, as dbt does not build {names}."
                yield from EXPOSURE_GOES_STALE.findings(exposure, [cause], message)


def outside_readers(context: Context) -> Iterator[Entry]:
    """Dashboards and people who read, last month, something that the change takes away."""
    comparison, usage = context.comparison, context.usage
    for uid in sorted({*comparison.edits, *context.forecasts}) if usage else ():
        old, new = comparison.base.nodes.get(uid), comparison.head.nodes.get(uid)
        if not (usage and old and old.relation) or old.resource_type == "source":
            continue
        forecast = context.forecasts.get(uid)
        is_left = (
            new is None or new.relation is None or (forecast and forecast.plan.mode == "created")
        )
        for reader in usage.readers(old.relation):
            often = f"{reader.queries:,} times in {usage.days} days"
            who = f"{quoted(reader.name)} read {context.name(uid)} {often}"
            fix = f"Tell whoever runs {quoted(reader.name)} before this is deployed."
            if is_left:
                message = f"{who}, and it will get stale data."
                yield from OUTSIDE_READER.findings(old, [uid], message, fix)
            elif forecast:
                gone = [
                    k
                    for k in forecast.diff.removed
                    if reader.columns is None or k in reader.columns
                ]
                for cause, keys in by_cause(forecast, gone):
                    verb = "may use" if reader.columns is None else "used"
                    message = f"{who} and {verb} {listed(keys)}, which goes away."
                    yield from OUTSIDE_READER.findings(old, [cause], message, fix, keys)


def _title(consumer: Consumer) -> str:
    return f"{consumer.kind.replace('_', ' ').capitalize()} {quoted(consumer.name)}"
