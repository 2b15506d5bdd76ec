"""Version 2 had one encoder in place of the featurizers, no schema, and other names."""

from typing import Any

from hopstack.runtime.store.codec import Record
from hopstack.schema.schema import ANY_TABLE

State = dict[str, Any]

# For each record that has changed: its name now, and those of its fields that have.
_RENAMED: dict[str, tuple[str, dict[str, str]]] = {
    "blend": ("stacking", {}),
    "cases": ("positives", {}),
    "compactor": ("pca", {}),
    "earlier labels": ("label history", {}),
    "look": ("aggregation", {"way": "metapath"}),
    "meaning": ("text embedding", {}),
    "path": ("metapath", {"relations": "edge_types", "echoes": "returns"}),
    "pipeline": ("pipeline", {"precedents": "molecules"}),
    "plan": ("plan", {"task": "level"}),
    "precedents": ("labelled molecules", {}),
    "question ensemble": ("temporal ensemble", {}),
}
_OF_THE_BASIS = {"compactor": "pca", "compactors": "pcas", "column_compactor": "column_pca"}
_OF_HISTORY = {
    **{"question": "entity", "kinds": "node_types", "edges": "edge_types", "relations": "ends"},
    **{"looks": "aggregations", "kind": "predicted"},
}
_OPTIONS = (
    *("id", "source", "target", "weight", "edge_type", "graph_id", "group", "unlabelled", "type"),
    *("encoding", "text_model", "other_kind", "link_by", "edge_features", "time", "horizon"),
    "smiles",
)
_READ_AS = {"classes": "classification", "label sets": "classification", "numbers": "regression"}


def migrated(pipeline: Record) -> Record:
    state = dict(pipeline.fields)
    encoder, graph, plan = state.pop("encoder"), dict(state["graph"].fields), state["plan"].fields
    reading = graph.pop("reading")
    union = {
        "featurizers": _featurizers(encoder, reading),
        "weight_unit": encoder.fields.get("weight_unit", 1.0),
    }
    state |= {
        "plan": Record(
            "plan", plan | ({"kind": "positives"} if plan.get("kind") == "cases" else {})
        ),
        "schema": _schema(reading, graph["directed"], state["target"], encoder),
        "featurizers": Record("feature union", union),
        "graph": Record("training graph", graph),
        "basis": _basis(state["basis"]),
    }
    return _renamed(Record("pipeline", state))


def _featurizers(encoder: Record, reading: State) -> list[Record]:
    more = dict(encoder.fields)
    own = Record("encoder", {key: more.pop(key) for key in ("encodings", "dropped")})
    more = {_OF_HISTORY.get(key, key): each for key, each in more.items() if key != "weight_unit"}
    nodes = Record("node columns", {"encoder": own, "name": more.get("predicted", "node")})
    by_file = not {"edge_type", "table"} & reading.keys()
    others = Record("graph columns", {"encoder": own, "name": "molecules"})
    return {
        "encoder": [nodes],
        "web encoder": [nodes, Record("linked tables", more | {"by_file": by_file})],
        "molecule encoder": [Record("atoms", more), others],
        "time encoder": [Record("history", more)],
    }[encoder.name]


def _schema(reading: State, directed: bool, target: Record, encoder: Record) -> Record:
    """It kept what the user named, and no guess but the keys. So those are still made anew."""
    options = {name: reading[name] for name in _OPTIONS if name in reading} | {
        "ignore": reading.get("ignore_all", reading.get("ignore", [])),
        "directed": directed,
        "task": _READ_AS.get(target.name),
        "label_separator": target.fields["separator"] if target.name == "label sets" else None,
    }
    columns = {
        name: Record("column type", {"kind": "text" if each.fields["type"] == "text" else "value"})
        for each in encoder.fields["encodings"]
        for name in each.fields["sources"]
    }
    fields = {
        "options": Record("column options", options),
        "tables": {ANY_TABLE: Record("table schema", {"columns": columns})},
        "labels": reading.get("labels", [target.fields["name"]]),
        "labels_apart": reading.get("labels_apart", False),
        "node_type": reading.get("kind"),
        "named_by": reading.get("named_by"),
        "table": reading.get("table"),
        "primary_keys": reading.get("primary", {}),
        "foreign_keys": reading.get("keys", []),
        "entities": reading.get("questions"),
        "molecules": encoder.name == "molecule encoder",
    }
    return Record("schema", fields)


def _basis(basis: State) -> State:
    return {
        _OF_THE_BASIS.get(key, key): _basis(part) if key.endswith("_basis") and part else part
        for key, part in basis.items()
    }


def _renamed(value: Any) -> Any:
    match value:
        case Record(old, state):
            name, fields = _RENAMED.get(old, (old, {}))
            kept = (key for key in state if (old, key) != ("encoder", "weight_unit"))
            return Record(name, {fields.get(key, key): _renamed(state[key]) for key in kept})
        case list():
            return [_renamed(item) for item in value]
        case dict():
            return {key: _renamed(item) for key, item in value.items()}
    return value
