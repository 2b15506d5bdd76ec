"""Tests the papers' claims against whatever runs are stored."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean

from hopstack.papers.catalogue import experiments
from hopstack.papers.ceiling import IN_JUNE, NETWORKS
from hopstack.papers.experiment import Cell
from hopstack.papers.gain import Gain, verdict
from hopstack.papers.grids import heading, signed
from hopstack.papers.readings import values
from hopstack.papers.run_log import RunLog

_MOST_NAMED, _RUNS_TO_STAND_IN = 4, 5


@dataclass(frozen=True)
class Claim:
    text: str
    verdict: str
    evidence: str


def judge(text: str, gains: Iterable[Gain]) -> Claim:
    """A claim that one side is ahead everywhere."""
    return _tally(text, gains, lambda gain: gain.sign, ("Ahead", "Within noise", "Behind"))


def judge_reach(text: str, gains: Iterable[Gain]) -> Claim:
    """A claim that we match published figures."""
    words = "Reached", "Short but within noise", "Short"
    return _tally(text, gains, lambda gain: gain.parity, words)


def _tally(
    text: str, gains: Iterable[Gain], outcome: Callable[[Gain], int], words: tuple[str, str, str]
) -> Claim:
    tested = [gain for gain in gains if gain.tested]
    parts = [f"{signed(fmean(gain.mean for gain in tested))} on average."] if tested else []
    for word, sign in zip(words, (1, 0, -1), strict=True):
        if group := [gain for gain in tested if outcome(gain) == sign]:
            named = ", ".join(f"{gain.name} ({signed(gain.mean)})" for gain in group)
            listed = f": {named}" if len(group) <= _MOST_NAMED else ""
            parts.append(f"{word} in {len(group)} of {len(tested)}{listed}.")
    return Claim(text, verdict(*map(outcome, tested)), " ".join(parts))


def network_cells(table: str, log: RunLog) -> list[Cell]:
    """A table's cells for the three networks. One run in June's way stands for its twin."""
    june = {cell.name.replace(IN_JUNE, "ceiling-2"): cell for cell in experiments()[IN_JUNE].cells}

    def truest(cell: Cell) -> Cell:
        twin = june.get(cell.name, cell)
        return twin if len(log.runs(twin)) >= min(len(log.runs(cell)), _RUNS_TO_STAND_IN) else cell

    return [truest(cell) for cell in experiments()[table].cells if cell.row in NETWORKS]


def first_paper(log: RunLog) -> Iterator[Claim]:
    for table in ("2", "3"):
        experiment = experiments()[f"ceiling-{table}"]
        reached, over_quoted, over_ours = [], [], []
        for cell in network_cells(experiment.name, log):
            name, ours = _title(cell), values(cell, log)
            reached.append(_against_figure(name, ours, experiment.table[cell.row][cell.column]))
            quoted = max(
                figures.get(cell.column, 0.0)
                for row, figures in experiment.table.items()
                if not row.startswith(tuple(NETWORKS))
            )
            over_quoted.append(_against_figure(name, ours, quoted))
            rivals = (
                Gain.paired(ours, values(rival, log), name)
                for rival in experiment.cells
                if rival.column == cell.column and rival.row not in NETWORKS
            )
            tested = [gain for gain in rivals if gain.tested]
            over_ours += sorted(tested, key=lambda gain: gain.mean)[:1]
        start = f"Table {table}: the three networks"
        yield judge_reach(f"{start} reach their published figures", reached)
        yield judge(f"{start} beat the best rival's published figure", over_quoted)
        yield judge(f"{start} beat the best rival that we ran, on the same splits", over_ours)
    yield judge("The lead over GCN is larger with fewer labels", _few_label_leads(log))


def second_paper(log: RunLog) -> Iterator[Claim]:
    ablation = _by_place("missing-half-1")
    switches = ("a second channel", "the activation before the filter", "AdaReLU")
    for position, switch in enumerate(switches):
        effects = (_effect(ablation, log, position, column) for column in ("cora", "ppi"))
        yield judge(f"Table 1: {switch} helps", effects)
    over_the_rest = (
        Gain.paired(values(ablation["2 Y Y", column], log), values(cell, log), _title(cell))
        for (row, column), cell in ablation.items()
        if row != "2 Y Y"
    )
    yield judge("Table 1: all three together beat every other row", over_the_rest)
    reached = (
        _against_figure(_title(cell), values(cell, log), figure)
        for cell in experiments()["missing-half-2"].cells
        if cell.row.startswith("FB-") and (figure := cell.published["score"])
    )
    yield judge_reach("Table 2: the filter-bank networks reach their published figures", reached)
    over_baseline = _banks("missing-half-2", log)
    yield judge("Table 2: they beat GCN and GraphSAGE, at those baselines' settings", over_baseline)
    for name, title in (("missing-half-3", "Table 3"), ("missing-half-3-short", "Short Table 3")):
        gin = _banks(name, log, "gin-protocol")
        yield judge(f"{title}: FB-GIN beats GIN under the GIN protocol", gin)
        yield judge(f"{title}: FB-GIN beats GIN in plain accuracy", _banks(name, log))
    yield _doubling(log, "weight-ratio", "weights")
    yield _doubling(log, "time-ratio", "time on a CPU")


def _by_place(experiment: str) -> dict[tuple[str, str], Cell]:
    return {(cell.row, cell.column): cell for cell in experiments()[experiment].cells}


def _title(cell: Cell) -> str:
    return f"{cell.row} on {heading(cell.column)}"


def _against_figure(name: str, ours: Mapping[int, float], figure: float) -> Gain:
    return Gain(name, [value - figure for value in ours.values()])


def _few_label_leads(log: RunLog) -> Iterator[Gain]:
    """A network's lead at the lowest rate that was run, less its lead at the highest."""
    cells = _by_place("ceiling-2")
    leads: dict[str, list[Gain]] = {}
    for cell in network_cells("ceiling-2", log):
        row, column = cell.row, cell.column
        lead = Gain.paired(values(cell, log), values(cells["GCN", column], log))
        if lead.tested:
            leads.setdefault(f"{row} on {heading(column.partition('/')[0])}", []).append(lead)
    for name, (lowest, *higher) in leads.items():
        if higher:
            yield Gain.paired(lowest.each, higher[-1].each, name)


def _effect(cells: dict[tuple[str, str], Cell], log: RunLog, position: int, column: str) -> Gain:
    """The four rows with a switch on against the four with it off."""
    rows = {row: values(cell, log) for (row, name), cell in cells.items() if name == column}
    seeds = sorted(set.intersection(*map(set, rows.values())))
    sides = {row: 1 if row.split()[position] in "2Y" else -1 for row in rows}
    return Gain(heading(column), [sum(sides[r] * rows[r][s] for r in rows) / 4 for s in seeds])


def _banks(experiment: str, log: RunLog, measure: str = "score") -> Iterator[Gain]:
    cells = _by_place(experiment)
    for (row, column), cell in cells.items():
        if row.startswith("FB-"):
            plain = values(cells[row.removeprefix("FB-"), column], log, measure)
            yield Gain.paired(values(cell, log, measure), plain, _title(cell))


def _doubling(log: RunLog, measure: str, what: str) -> Claim:
    text = f"Two channels about double the {what} (1.5 to 2.5 times)"
    # The paper expects a GPU to run the channels side by side, at no cost in time.
    measured = (
        [run.result[measure] for run in log.runs(cell) if run.device == "cpu"]
        for cell in experiments()["missing-half-cost"].cells
    )
    ratios = [fmean(each) for each in measured if each]
    spread = f"The ratios run from {min(ratios):.2f} to {max(ratios):.2f}." if ratios else ""
    return Claim(text, verdict(*(1 if 1.5 <= ratio <= 2.5 else -1 for ratio in ratios)), spread)
