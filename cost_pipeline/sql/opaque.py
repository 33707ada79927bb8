"""The shape of a node that the change leaves alone, whose data is taken as given."""

from msgspec.structs import replace

from cost_pipeline.sql.shapes import Field, Rest, Shape, opaque_shape


def made_opaque(uid: str, shape: Shape) -> Shape:
    """The same names, types and keys, with fingerprints that do not depend on how we got them."""
    opaque = opaque_shape(uid, ((c.name, c.type) for c in shape.columns), trusted=shape.trusted)
    pairs = list(zip(shape.columns, opaque.columns, strict=True))
    values = {old.value: new.value for old, new in pairs}
    keys = {frozenset(map(values.__getitem__, key)) for key in shape.keys if key <= values.keys()}
    excluded = frozenset.intersection(*[rest.excluded for rest in shape.rests] or [frozenset()])
    rests = [Rest(hash(uid), (), excluded, shape.taken_out)] if shape.rests else []
    columns = tuple(_with_members(new, old) for old, new in pairs)
    return opaque.changed(
        columns=columns, rests=tuple(rests), keys=frozenset(keys), left_out=shape.left_out
    )


def _with_members(opaque: Field, traced: Field) -> Field:
    if traced.members is None:
        return opaque
    members = (replace(m, value=hash((opaque.value, m.key)), members=None) for m in traced.members)
    return replace(opaque, members=tuple(members))
