"""Read the semantic layer and the exposures into `Consumer` records.

Each records the model columns that it reads (`uses`) and the consumers that it is built on
(`needs`). A metric needs a measure, for example, and the measure uses `orders.amount`.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from cost_pipeline.manifest import raw
from cost_pipeline.manifest.jinja import read, read_expression
from cost_pipeline.manifest.project import Consumer, Use
from cost_pipeline.manifest.raw import Json

_FIELD_CALLS = ("Dimension", "TimeDimension", "Entity", "Metric")
_PARTS = {"entities": "entity", "dimensions": "dimension", "measures": "measure"}
_FILTERED = ("filter", "type_params", "query_params")
_GRAINS = frozenset({"hour", "day", "week", "month", "quarter", "year"})


def read_consumers(manifest: raw.Manifest) -> dict[str, Consumer]:
    layer = _SemanticLayer(manifest)
    consumers = [
        *layer.parts,
        *(layer.metric(uid, entry) for uid, entry in (manifest.metrics or {}).items()),
        *(layer.saved_query(uid, entry) for uid, entry in (manifest.saved_queries or {}).items()),
        *(_exposure(uid, entry) for uid, entry in (manifest.exposures or {}).items()),
        *_time_spines(manifest.nodes or {}),
    ]
    return {consumer.unique_id: consumer for consumer in consumers}


def owner_name(owner: Any) -> str | None:
    """The owner's name, or else their e-mail address, which is better kept out of comments."""
    if not isinstance(owner, dict):
        return owner if isinstance(owner, str) else None
    email = owner.get("email")
    return owner.get("name") or (email[0] if isinstance(email, list) and email else email) or None


class _SemanticLayer:
    def __init__(self, manifest: raw.Manifest) -> None:
        self.parts: list[Consumer] = []
        self._named: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._models: dict[str, tuple[str, str]] = {}
        self._entities: dict[str, set[str]] = defaultdict(set)
        for uid, entry in (manifest.semantic_models or {}).items():
            self._add_semantic_model(uid, entry)
        for uid, entry in (manifest.metrics or {}).items():
            self._named["metric", entry.get("name", "")].append(uid)

    def metric(self, uid: str, entry: Json) -> Consumer:
        params = entry.get("type_params") or {}
        needs = [parent for parent in _parents(entry) if parent.startswith("metric.")]
        for measure in (params.get("measure"), *(params.get("input_measures") or ())):
            needs += self._named["measure", (measure or {}).get("name", "")]
        conversion = params.get("conversion_type_params") or {}
        needs += self._named["entity", conversion.get("entity", "")]
        for pair in conversion.get("constant_properties") or ():
            for name in (pair.get("base_property", ""), pair.get("conversion_property", "")):
                needs += self._named["dimension", name] + self._named["entity", name]
        uses = []
        aggregation = params.get("metric_aggregation_params") or {}
        if aggregation.get("semantic_model") in self._models:
            semantic_model, model = self._models[aggregation["semantic_model"]]
            uses.append(Use(model, str(params.get("expr") or entry["name"])))
            needs += _time_axis(semantic_model, aggregation)
        for model in (parent for parent in _parents(entry) if parent.startswith("model.")):
            # Metrics from before dbt 1.6 name their columns directly.
            named = (entry.get("expression") or entry.get("sql"), entry.get("timestamp"))
            uses += [Use(model, str(x)) for x in (*named, *(entry.get("dimensions") or ())) if x]
        needs += self._fields_in([entry.get("filter"), params])
        return _consumer(uid, "metric", entry, uses, needs)

    def saved_query(self, uid: str, entry: Json) -> Consumer:
        needs = [*_parents(entry), *self._fields_in(entry.get("query_params"))]
        return _consumer(uid, "saved_query", entry, [], needs)

    def _add_semantic_model(self, uid: str, entry: Json) -> None:
        model = next(iter(_parents(entry)), "")
        self._models[entry.get("name", "")] = (uid, model)
        self.parts.append(_consumer(uid, "semantic_model", entry, [], []))
        self._entities[uid] = {entity["name"] for entity in entry.get("entities") or ()}
        self._entities[uid].add(entry.get("primary_entity") or "")
        for section, kind in _PARTS.items():
            for part in entry.get(section) or ():
                part_id = f"{uid}.{kind}.{part['name']}"
                self._named[kind, part["name"]].append(part_id)
                needs = _time_axis(uid, part, entry.get("defaults")) if kind == "measure" else []
                named = entry | {"name": f"{entry.get('name')}.{part['name']}"}
                use = Use(model, str(part.get("expr") or part["name"]))
                self.parts.append(_consumer(part_id, kind, named, [use], needs))

    def _fields_in(self, value: Any) -> Iterator[str]:
        """What filters and group-bys name. dbt records no edge for these."""
        for call, path in _field_calls(value):
            *entities, name = path.split("__")
            if name in _GRAINS and entities:
                *entities, name = entities
            kind = call.lower().removeprefix("time")
            for part_id in self._named[kind, name]:
                semantic_model = part_id.rsplit(".", 2)[0]
                if not entities or entities[-1] in self._entities[semantic_model]:
                    yield part_id
                    if entities and kind == "dimension":
                        yield f"{semantic_model}.entity.{entities[-1]}"


def _time_axis(semantic_model: str, part: Json, defaults: Json | None = None) -> list[str]:
    axis = part.get("agg_time_dimension") or (defaults or {}).get("agg_time_dimension")
    window = part.get("non_additive_dimension") or {}
    dimensions = [f"{semantic_model}.dimension.{n}" for n in (axis, window.get("name")) if n]
    entities = window.get("window_groupings") or ()
    return dimensions + [f"{semantic_model}.entity.{name}" for name in entities]


def _exposure(uid: str, entry: Json) -> Consumer:
    parents = _parents(entry)
    uses = [Use(parent) for parent in parents if not parent.startswith("metric.")]
    needs = [parent for parent in parents if parent.startswith("metric.")]
    return _consumer(uid, "exposure", entry, uses, needs)


def _time_spines(nodes: dict[str, raw.Node]) -> Iterator[Consumer]:
    for uid, node in nodes.items():
        if spine := node.time_spine:
            custom = spine.get("custom_granularities") or ()
            names = [grain.get("column_name") or grain.get("name") for grain in custom]
            columns = filter(None, [spine.get("standard_granularity_column"), *names])
            entry = {"name": node.name, "original_file_path": node.original_file_path}
            uses = [Use(uid, column) for column in columns]
            yield _consumer(f"time_spine.{uid.partition('.')[2]}", "time_spine", entry, uses, [])


def _consumer(uid: str, kind: str, entry: Json, uses: list[Use], needs: list[str]) -> Consumer:
    config = entry.get("config") or {}
    meta = config.get("meta") or entry.get("meta") or {}
    calls = _field_calls([entry.get(key) for key in _FILTERED])
    return Consumer(
        unique_id=uid,
        kind=kind,
        name=entry.get("name") or uid,
        path=(entry.get("original_file_path") or "").replace("\\", "/"),
        owner=owner_name(entry.get("owner") or meta.get("owner") or entry.get("group")),
        url=entry.get("url"),
        uses=tuple(dict.fromkeys(uses)),
        needs=tuple(dict.fromkeys(needs)),
        names=tuple(dict.fromkeys(name for _, path in calls for name in path.split("__"))),
    )


def _parents(entry: Json) -> list[str]:
    return (entry.get("depends_on") or {}).get("nodes") or []


def _field_calls(value: Any) -> Iterator[tuple[str, str]]:
    """Each `Dimension('order__status')` and the like. A filter has braces, a group-by has none."""
    for text in _strings(value):
        if any(name in text for name in _FIELD_CALLS):
            for call in (read(text) if "{{" in text else read_expression(text)).calls:
                named = next(iter((*call.arguments, *call.keywords.values())), None)
                if call.name in _FIELD_CALLS and named:
                    yield from ((call.name, path) for path in named.strings)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
