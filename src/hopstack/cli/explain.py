"""hopstack explain"""

import math
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

from hopstack.cli.data import DataFlags
from hopstack.cli.link_figures import explanation_rows
from hopstack.cli.predict import ModelFile
from hopstack.cli.tasks import model_for
from hopstack.cli.terminal import Lines, OutputOptions, percent
from hopstack.options.model import DeviceOptions
from hopstack.runtime.messages import InputError
from hopstack.runtime.progress import progress_bar
from hopstack.targets.scales import amount

Item = dict[str, Any]

_FOR, _AGAINST, _LINE = 5, 2, 76
# Less than this would be printed as 0.0 points.
_LEAST_EFFECT = 0.0005


def explain(
    context: typer.Context,
    model_file: ModelFile,
    data: DataFlags,
    where: DeviceOptions,
    output: OutputOptions,
    node: str,
    link: str | None,
    class_name: str | None,
    out: Path | None,
) -> None:
    """Explain one prediction: its reasons, and the labels and neighbours that influenced it.

    Example: hopstack explain results/model.safetensors --edges edges.csv --nodes nodes.csv --node
    alice
    """
    from hopstack.analysis.explain.explanation import explanation
    from hopstack.analysis.explain.links import link_explanation
    from hopstack.analysis.explain.molecules import molecule_explanation
    from hopstack.models.training.device import checked_device
    from hopstack.pipeline.pipeline import Pipeline
    from hopstack.pipeline.workspace import Workspace

    with output.notes(), progress_bar(not output.quiet) as progress:
        space = Workspace(checked_device(where.device), progress=progress)
        pipeline = model_for(context, model_file)
        if out is not None:
            of_molecules = isinstance(pipeline, Pipeline) and pipeline.molecules is not None
            _check_page(out, [model_file, *data.paths()], of_molecules)
        graph = data.load_for(pipeline)
        if not isinstance(pipeline, Pipeline):
            found = link_explanation(pipeline.answers(graph, space), node, link)
            output.show(found, [*explanation_rows(found), *_reasons(found)])
            return
        if pipeline.molecules:
            found = molecule_explanation(pipeline, graph, node, class_name, space)
        else:
            found = explanation(pipeline, graph, node, class_name, space)
    if "smiles" in found:
        _show_molecule(found, output, out)
        return
    output.show(
        found,
        [
            _heading(found["noun"].capitalize(), found),
            *([("As of", found["time"])] if "time" in found else ()),
            *_answer(found),
            *_reasons(found),
            *(_section(found, "labelled", _labelled) if "totals" in found else ()),
            *(_section(found, "neighbours", _neighbour) if found["neighbours"] else ()),
        ],
    )


def _check_page(out: Path, inputs: list[Path], of_molecules: bool) -> None:
    from hopstack.runtime.store.writing import check_output

    if not of_molecules:
        raise InputError(
            "--out only draws the explanation of a molecule. To save that of a node, use --json."
        )
    check_output([out], inputs)
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write {out}: end its name in .html.")


def _show_molecule(found: dict[str, Any], output: OutputOptions, out: Path | None) -> None:
    if out is not None:
        from hopstack.analysis.report.page import render_explanation
        from hopstack.runtime.store.writing import whole_file

        with whole_file(out) as temporary:
            temporary.write_text(render_explanation(found), encoding="utf-8")
    output.show(
        found,
        [
            _heading("Molecule", found),
            ("SMILES", found["smiles"]),
            *_answer(found),
            *_section(found, "parts", "{0[part]} by {0[replaced_by]}".format),
            *_reasons(found),
            *_section(found, "labelled", lambda item: f"{_neighbour(item)} {item['smiles']}"),
            ("", ""),
            ("Drawing", str(out or "pass --out explanation.html for one")),
        ],
    )


def _heading(noun: str, found: Item) -> tuple[str, str]:
    return noun, found["id"] + ("" if found["given"] is None else f", {_state(found)}")


def _reasons(found: dict[str, Any]) -> Lines:
    lines = [each["text"] for each in found["reasons"][: _FOR + _AGAINST]]
    return _titled(
        "Reasons",
        found["meanings"]["reasons"],
        lines or ["None of the drivers changes this prediction."],
    )


def _titled(title: str, meaning: str, lines: list[str]) -> Lines:
    first, *rest = *textwrap.wrap(meaning, _LINE), *lines
    return [("", ""), (title, first), *(("", line) for line in rest)]


def _answer(found: dict[str, Any]) -> Lines:
    if found["class"] is None:
        return [(found["explains"].capitalize(), amount(found["prediction"]))]
    chance = f"{percent(found['probability'])} for {found['class']}"
    return [("Prediction", found["prediction"] or "no label"), ("Probability", chance)]


def _section(found: dict[str, Any], kind: str, name: Callable[[Item], str]) -> Lines:
    items, total = found[kind], found["totals"][kind]
    if not total and kind != "labelled":
        return [("", ""), (kind.capitalize(), "There are none.")]
    meaning = found["meanings"][kind]
    if not items or items[0]["effect"] is None:
        lines = [f"{item['similarity']:5.2f} alike  {name(item)}" for item in items]
    else:
        if len(items) < total:
            meaning += (
                f" Only the {len(items)} most likely to matter were tested, out of {total:,}."
            )
        lines = _effects(items, name, in_points=found["class"] is not None)
    return _titled(kind.capitalize(), meaning, lines)


def _effects(items: list[Item], name: Callable[[Item], str], in_points: bool) -> list[str]:
    greatest = max(abs(item["effect"]) for item in items)
    least = _LEAST_EFFECT if in_points else greatest / 100 or math.inf
    shown = [item for item in items if item["effect"] >= least][:_FOR]
    shown += [item for item in items if item["effect"] <= -least][-_AGAINST:]
    if not shown:
        return ["No single one moves it" + (" by a tenth of a point." if in_points else ".")]
    if in_points:
        return [f"{100 * item['effect']:+5.1f} points  {name(item)}" for item in shown]
    sizes = ["+" * (item["effect"] > 0) + amount(item["effect"], 3) for item in shown]
    width = max(map(len, sizes))
    return [f"{size:>{width}}  {name(item)}" for size, item in zip(sizes, shown, strict=True)]


def _state(item: Item) -> str:
    if item["given"] is True:
        return "a known positive"
    source, label = ("predicted", "prediction") if item["given"] is None else ("given", "given")
    value = item[label]
    return f"{source} {amount(value) if isinstance(value, float) else value or 'no label'}"


def _labelled(item: Item) -> str:
    places = {None: "not connected", 0: "its own label", 1: "a neighbour"}
    place = places.get(item["hops"], f"{item['hops']} hops away")
    return f"{item['id']} ({_state(item)}, {place})"


def _neighbour(item: Item) -> str:
    return f"{item['id']} ({_state(item)})"
