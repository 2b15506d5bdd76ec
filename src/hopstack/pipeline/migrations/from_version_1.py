"""Version 1 held nested dicts, with the basis inside the model."""

from typing import Any

import numpy as np
import polars as pl

from hopstack.runtime.store.codec import Record

State = dict[str, Any]


def migrated(state: State) -> Record:
    classes = np.array(state["classes"]["values"], dtype=state["classes"]["dtype"])
    target = Record(
        "label sets" if state["multilabel"] else "classes",
        {"classes": classes, "name": state["label_name"], "separator": state["label_separator"]},
    )
    plan = {key: state[key] for key in ("task", "model", "settings", "effort", "metric", "seed")}
    plan |= {"class_shares": state["class_shares"], "cross_validate": False}
    known = state["labelled"] or {"ids": pl.Series(dtype=pl.String), "targets": np.zeros(0, int)}
    basis: State = {}
    return Record(
        "pipeline",
        {
            "plan": Record("plan", plan | {"changed": list(state["settings"])}),
            "target": target,
            "encoder": _encoder(state["encoder"]),
            "graph": Record("training graph", state["graph"]),
            "basis": basis,
            "known": Record("known labels", _renamed(known, targets="values")),
            "model": _model(state, basis),
            "held_out": state["held_out"] and _held_out(state["held_out"], target),
            "estimate": state["estimate"],
            "details": state["details"],
            "curves": state["history"],
        },
    )


def _encoder(state: State) -> Record:
    def encoding(block: State) -> Record:
        parts = {k: Record(block[k]["class"], block[k]["fields"]) for k in ("reader", "scaler")}
        return Record("encoding", block | parts)

    encodings = [encoding(block) for block in state["blocks"]]
    return Record("encoder", {"encodings": encodings, "dropped": dict(state["dropped"])})


def _held_out(state: State, target: Record) -> Record:
    examples = {"target": target, "rows": state["rows"], "values": state["targets"]}
    held_out = {"outputs": state["probabilities"], "method": state["method"]}
    return Record("held out", held_out | {"examples": Record("examples", examples)})


def _model(state: State, basis: State) -> Record:
    """The model. What its blocks had learned goes into `basis`."""
    old = state["predictor"]
    if state["model"] == "label-propagation":
        kept = {"kept": Record("kept by id", old["kept"])}
        return Record("label propagation", old | kept | state["settings"])
    if state["model"] != "auto":
        return _network(state["model"], old, basis)
    name, read_basis = _ENSEMBLES[state["task"]]
    basis |= {"compactor": Record("compactor", old["basis"]["compactor"])} | read_basis(
        old["basis"]
    )
    members = {
        candidate: [_member(each["class"], each["fields"], basis) for each in models]
        for candidate, models in old["ensemble"]["members"].items()
    }
    blends = {key: Record("blend", old["ensemble"][key]) for key in ("blend", "portable")}
    return Record(name, {"members": members} | blends)


def _node_basis(old: State) -> State:
    presence = old["presence"]
    return {
        "embedding": old["embedding"] and Record("embedding", old["embedding"]),
        "presence": presence
        and Record(
            "presence", presence | {"embedding": Record("embedding", presence["embedding"])}
        ),
        "roles": Record("standardiser", old["roles"]),
        "positions": Record("kept by id", old["positions"]),
    }


def _graph_basis(old: State) -> State:
    subtrees = {key: old[key] for key in ("discrete", "rounds", "vocabularies")}
    return {"depth": old["hops"], "subtrees": Record("subtrees", subtrees)}


def _member(name: str, old: State, basis: State) -> Record:
    if name != "network":
        return Record(name, _renamed(old, blocks="reads"))
    network = _network(old["model"], old["predictor"], basis)
    return Record("floored", {"model": network, "floor": old["floor"]})


def _network(name: str, old: State, basis: State) -> Record:
    if structure := old["structure"]:
        basis["roles"] = Record("standardiser", structure["standardiser"])
        if positions := structure["positions"]:  # They had been scaled for the network already.
            vectors = positions["vectors"] / positions["vectors"].shape[1] ** 0.5
            basis["positions"] = Record("kept by id", positions | {"vectors": vectors})
    kept = {key: old[key] for key in ("settings", "directed", "weights")}
    return Record(
        "network", kept | {"name": name, "sizes": [old["in_channels"], old["out_channels"]]}
    )


def _renamed(state: State, **names: str) -> State:
    return {names.get(key, key): value for key, value in state.items()}


_ENSEMBLES = {"nodes": ("node ensemble", _node_basis), "graphs": ("graph ensemble", _graph_basis)}
