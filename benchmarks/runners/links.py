"""Links, with the defaults: the scores beside the peers, the estimate, and what large jobs cost.

    python -m benchmarks.runners.links citations    Hits@100 on Cora, CiteSeer and PubMed
    python -m benchmarks.runners.links estimates    their lists, beside the estimate
    python -m benchmarks.runners.links seal         ROC AUC on four graphs without features
    python -m benchmarks.runners.links recommend    lastfm and gowalla
    python -m benchmarks.runners.links logs         online_retail and collegemsg
    python -m benchmarks.runners.links chance       the estimate on a random graph
    python -m benchmarks.runners.links tenth        100,000 sources and 2 million links
    python -m benchmarks.runners.links million      that, and ten times as much

`dev-citations` and so on use other splits, seeds and dates. Exits with 1 if a target is missed.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.stats import sem

import hopstack
from benchmarks.baselines import links as peers
from benchmarks.data import links
from benchmarks.data.problem import Draw, Problem
from benchmarks.data.truth import Posed, scores
from benchmarks.runners.table.sides import Command
from benchmarks.tools.cost import since, usage
from benchmarks.tools.results_file import Record, run_job

Means = dict[str, float]
SHARED = ("als", "common_neighbours", "adamic_adar", "resource_allocation")
POPULAR, DATED = ("als", "popularity"), ("als", "popularity", "own_history")
LISTS, NEXT = ("recall@20", "ndcg@20"), ("recall@10", "map@10")
# Ten times the job may take so many times the time, and still count as linear.
LINEAR = 15


class Case(NamedTuple):
    """`met` is given the means over the draws. A `timed` case runs through the command."""

    pose: Callable[[Path, Draw], Posed]
    draws: int
    metrics: tuple[str, ...]
    peers: tuple[str, ...]
    met: Callable[[Means], bool]
    timed: bool = False


def at_least(metric: str, least: float) -> Callable[[Means], bool]:
    return lambda means: means[metric] >= least


def estimate_holds(metric: str, means: Means) -> bool:
    return abs(means["estimate"] / means[metric] - 1) <= 0.1


def beats_history(factor: float) -> Callable[[Means], bool]:
    return lambda means: (
        means["map@10"] >= factor * means["own_history map@10"]
        and estimate_holds("recall@10", means)
    )


def gowalla_is_met(means: Means) -> bool:
    accurate = means["recall@20"] >= 19.5 and means["ndcg@20"] >= 15.8
    return accurate and means["wall"] <= 60 and means["peak"] <= 2


def is_chance(means: Means) -> bool:
    """A node of the random graph has about 980 that it is not linked to, and a list has 20."""
    return abs(means["estimate"] - 100 * 20 / 980) <= 0.4


def market(sources: int) -> Case:
    def met(means: Means) -> bool:
        return means["wall"] <= 900 * min(1, LINEAR * sources / 10**7) and means["peak"] <= 6

    return Case(partial(links.market, sources), 1, ("recall@10",), (), met, timed=True)


# fmt: off
JOBS = {
    "citations": {
        name: Case(partial(links.citation_pairs, name), 5, ("hits@100",), SHARED,
            at_least("hits@100", least))
        for name, least in {"cora": 90, "citeseer": 94.5, "pubmed": 82.5}.items()
    },
    "estimates": {
        name: Case(partial(links.citation_lists, name), draws, LISTS[:1], SHARED[-1:],
            partial(estimate_holds, LISTS[0]))
        for name, draws in {"cora": 5, "citeseer": 5, "pubmed": 2}.items()
    },
    "seal": {
        name: Case(partial(links.seal, name), 10, ("roc-auc",), SHARED, at_least("roc-auc", least))
        for name, least in zip(links.SEAL, (98.3, 98.5, 92.4, 93.2), strict=True)
    },
    "recommend": {
        "lastfm": Case(links.lastfm, 1, LISTS, POPULAR, at_least("recall@20", 28.5)),
        "gowalla": Case(links.gowalla, 1, LISTS, POPULAR, gowalla_is_met, timed=True),
    },
    "logs": {
        "online_retail": Case(links.retail, links.RETAIL_WINDOWS, NEXT, DATED, beats_history(1.08)),
        "collegemsg": Case(links.collegemsg, len(links.WEEKS_ASKED), NEXT, DATED,
            beats_history(1.15)),
    },
    "chance": {"random": Case(links.random_graph, 10, LISTS[:1], (), is_chance)},
    "tenth": {"tenth": market(10**5)},
    "million": {"tenth": market(10**5), "million": market(10**6)},
}
# fmt: on


def in_python(problem: Problem) -> tuple[Record, pl.DataFrame]:
    start, data = usage(), hopstack.read_graph(**problem.data)
    model = hopstack.LinkPredictor(top=problem.asked.get("top"), random_state=problem.seed)
    model, pairs = model.fit(data), problem.asked.get("pairs")
    answers = model.score_pairs(data, pairs) if pairs else model.predict_frame(data)
    return {"fit": {"cpu": since(start)["cpu"]}, "estimate": model.estimate_}, answers


def measure(cases: dict[str, Case], development: bool, subject: str, _: int) -> Record:
    name, number = subject.split()
    case = cases[name]
    with tempfile.TemporaryDirectory() as scratch:
        problem, truth = case.pose(folder := Path(scratch), Draw(int(number), development))
        problem.save(folder)
        found, answers = (
            Command("now").run(folder, folder / "out", "", predict=False)
            if case.timed
            else in_python(problem)
        )
        figures = scores(truth, answers, case.metrics)
        if "top" in problem.asked:
            figures["estimate"] = found["estimate"]["value"]
        for peer in case.peers:
            answers = pl.DataFrame(getattr(peers, peer)(problem, lambda fit: fit()))
            figures |= {f"{peer} {k}": v for k, v in scores(truth, answers, case.metrics).items()}
    return {"run": [subject, _], "figures": {k: 100 * v for k, v in figures.items()} | found["fit"]}


def report(cases: dict[str, Case], records: list[Record]) -> bool:
    met, walls = [], {}
    for name, case in cases.items():
        runs = [each["figures"] for each in records if each["run"][0].split()[0] == name]
        means = {key: np.mean([each[key] for each in runs]) for run in runs[:1] for key in run}
        met.append(len(runs) == case.draws and case.met(means))
        walls[name] = means.get("wall", 0)
        print(f"{name}, {len(runs)} of {case.draws} draws: {'met' if met[-1] else 'MISSED'}")
        for key, mean in means.items():
            error = f" ± {sem([each[key] for each in runs]):.2f}" if len(runs) > 1 else ""
            print(f"    {key} {mean:.2f}{error}")
    return all(met) and walls.get("million", 0) <= LINEAR * walls.get("tenth", 0)


if __name__ == "__main__":
    jobs = {
        "dev-" * development + job: (
            partial(measure, cases, development),
            partial(report, cases),
            [f"{name} {number}" for name, case in cases.items() for number in range(case.draws)],
            1,
        )
        for development in (False, True)
        for job, cases in JOBS.items()
    }
    run_job(__file__, __doc__, jobs)
