"""The flags that ask `inspect` for the papers' analyses, and how their results are shown."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hopstack.cli.aligned import MOST_LINES, shortened, table
from hopstack.cli.terminal import percent
from hopstack.options.commands import MeasureOptions
from hopstack.runtime.messages import note

if TYPE_CHECKING:
    from hopstack.features.inputs import Inputs
    from hopstack.graph.data import Data

_DRAWN = ("spectrum", "energy", "rank")
_SHOWN_LAYERS = (1, 5, 10, 25, 50)


class AnalysisOptions(MeasureOptions):
    @property
    def wanted(self) -> list[str]:
        drawn = [name for name in _DRAWN if getattr(self, name)]
        if self.figures is not None and not drawn:
            drawn = list(_DRAWN)
        return [*drawn, "grade"] if self.grade else drawn

    @property
    def files(self) -> dict[str, Path]:
        if self.figures is None:
            return {}
        return {name: self.figures / f"{name}.png" for name in self.wanted if name in _DRAWN}

    def run(self, data: "Data", inputs: "Inputs") -> dict[str, Any]:
        """Measure what is wanted on the encoded features, and write the figures."""
        if not self.wanted:
            return {}
        from hopstack.analysis import inspection
        from hopstack.graph.collection import GraphCollection
        from hopstack.graph.graph import Graph

        data.task.refuse_dates(f"--{self.wanted[0]}", "Leave out --time to measure the whole graph")
        of_nodes, features = data.task.entities.level == "nodes", inputs.features
        graph = Graph.of(data) if of_nodes else GraphCollection.of(data).union
        columns = {group.name: slice(group.start, group.stop) for group in inputs.groups}
        measures = {
            "spectrum": lambda: inspection.inspect_spectrum(graph),
            "energy": lambda: inspection.inspect_energy(graph, features, columns),
            "rank": lambda: inspection.inspect_rank(graph, features),
            "grade": lambda: inspection.inspect_grade(graph, features),
        }
        found: dict[str, Any] = {name: measures[name]() for name in self.wanted}
        for name, path in self.files.items():
            _draw(name, found[name], path)
        return found

    def rows(self, found: dict[str, Any]) -> Iterator[tuple[str, str]]:
        if spectrum := found.get("spectrum"):
            parts = {"negative": "negative", "near_zero": "near 0", "near_one": "near 1"}
            text = ", ".join(f"{percent(spectrum[key])} {words}" for key, words in parts.items())
            yield "Spectrum", text + ("" if spectrum["exact"] else " (estimated)")
        if energy := found.get("energy"):
            shares = [
                (name, f"{percent(low)} low", f"{percent(1 - low)} high")
                for name, low in _low_shares(energy)
            ]
            yield from table("Energy", shares, "<>>")
            yield (
                (
                    "",
                    "Random noise gives 50%. The more in the high channel, the more linked nodes "
                    "differ.",
                )
                if shares
                else ("Energy", "none: no labels or features vary among linked nodes")
            )
        if rank := found.get("rank"):
            yield from table("Rank", list(_rank_lines(rank)), "<" + ">" * len(_SHOWN_LAYERS))
        if "grade" in found:
            yield "Grade", _grade(found["grade"])
        if self.files:
            yield "Figures", ", ".join(map(str, self.files.values()))


class OutcomeFigure(AnalysisOptions):
    """For labels from events, whose one figure is that of the outcome by date."""

    @property
    def wanted(self) -> list[str]:
        return [name for name in (*_DRAWN, "grade") if getattr(self, name)]

    @property
    def files(self) -> dict[str, Path]:
        return {} if self.figures is None else {"outcome": self.figures / "outcome.png"}

    def run(self, data: "Data", inputs: "Inputs") -> dict[str, Any]:
        from hopstack.analysis.summary import outcome_by_date

        found = super().run(data, inputs)
        for name, path in self.files.items():
            _draw(name, outcome_by_date(data), path)
        return found


def _low_shares(energy: dict[str, Any]) -> list[tuple[str, float]]:
    columns = list(energy["columns"].items()) if len(energy["columns"]) > 1 else []
    signals = [("labels", energy["labels"]), ("all features", energy["features"]), *columns]
    return [(name, shares["low"]) for name, shares in signals if shares]


def _rank_lines(rank: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    yield f"of {rank['width']}, after layer", *map(str, _SHOWN_LAYERS)
    for network, by_activation in rank["ranks"].items():
        for activation, layers in by_activation.items():
            yield f"{network}, {activation}", *(str(layers[layer - 1]) for layer in _SHOWN_LAYERS)


def _grade(grade: dict[str, Any] | None) -> str:
    if grade is None:
        return "not measured"
    added = grade["dimensions_added"]
    span = f"{len(added)}; that many Krylov blocks span {sum(added):,} dimensions"
    return f"more than {span}" if grade["grade"] is None else f"{span}, and more add none"


def _draw(name: str, found: dict[str, Any], path: Path) -> None:
    import numpy as np

    from hopstack.analysis import plots
    from hopstack.analysis.eigenvalues import CENTRES, Spectrum
    from hopstack.runtime.store.writing import whole_file

    if name == "energy":
        shown = [(shortened(signal), low) for signal, low in _low_shares(found)[:MOST_LINES]]
        figure = plots.energy_figure({"Energy in the two channels": shown})
    elif name == "outcome":
        figure = plots.outcome_figure(found)
    elif name == "spectrum":
        spectrum = Spectrum(CENTRES, np.array(found["shares"]), found["exact"])
        figure = plots.spectrum_figure(
            {"Spectrum of the renormalised adjacency matrix": [spectrum]}
        )
    else:
        figure = plots.blank_figure(11, 3.5)
        plots.draw_ranks(figure, found["ranks"], found["width"])
    with whole_file(path) as temporary, warnings.catch_warnings(record=True) as missing:
        warnings.filterwarnings("always", "Glyph .* missing")
        figure.savefig(temporary, dpi=150)
    if any("Glyph" in str(said.message) for said in missing):
        note("warning", f"The font lacks some characters of the column names in {path}.")
