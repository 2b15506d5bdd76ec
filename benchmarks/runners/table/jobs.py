"""The table's rows. A new job is a function in data/, a peer in baselines/, and a line here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.data import dated, generated, graphs, links, logs, molecules, relational
from benchmarks.data.problem import Draw
from benchmarks.data.truth import Posed


@dataclass(frozen=True)
class Job:
    """What every side is asked, and how often.

    Attributes:
        pose: Writes a draw's files into a folder.
        metrics: What the answers are scored by, of which the first is given to the fit.
        peers: Functions in baselines/, as `module.function`.
        draws: How many its score is the mean of.
        timed_draws: How many of those the command is timed on. Python is timed on the first.
        untimed_peers: Further peers, which are run for their scores alone.
        released: Whether the last release can do it.
    """

    pose: Callable[[Path, Draw], Posed]
    metrics: tuple[str, ...]
    peers: tuple[str, ...] = ()
    draws: int = 1
    timed_draws: int = 1
    untimed_peers: tuple[str, ...] = ()
    released: bool = True


ACCURACY, ROC_AUC, PR_AUC, R2 = ("accuracy",), ("roc-auc",), ("pr-auc",), ("r2",)
RACES, FOREST = ("histories.formula1",), ("fingerprints.forest",)
RETAIL, NEIGHBOURS = ("histories.retail", "deep_features.featuretools"), ("hops.boosted",)
ALS, POPULAR, OWN = ("links.als",), ("links.popularity",), ("links.own_history",)
SHARED = ("links.common_neighbours", "links.adamic_adar", "links.resource_allocation")
OF_LISTS, OF_NEXT = ("recall@20", "ndcg@20"), ("recall@10", "map@10")
MINILM = "all-MiniLM-L6-v2"
# fmt: off
# The mean speed-up is over these.
HEADLINE = {
    "f1-dnf": Job(partial(dated.formula1, "dnf"), ROC_AUC, RACES, 3),
    "f1-top3": Job(partial(dated.formula1, "top3"), ROC_AUC, RACES, 3),
    "f1-position": Job(partial(dated.formula1, "position"), ("mae",), RACES, 3),
    "retail-churn": Job(partial(dated.retail, "churn"), ROC_AUC, RETAIL, 3),
    "retail-spend": Job(partial(dated.retail, "spend"), ("r2", "mae"),
        ("histories.retail", "histories.spend_again"), 3),
    "imdb_films": Job(relational.imdb_films, R2, ("groups.films",), 10,
        untimed_peers=("groups.films_by_sklearn",)),
    "chinook": Job(relational.chinook, ACCURACY, ("groups.tracks",), 10),
    "us_county": Job(partial(graphs.us_county, "income"), R2, NEIGHBOURS, 5),
    "bace": Job(partial(molecules.scaffolds, "bace"), ROC_AUC, FOREST, 3),
    "tox21": Job(molecules.tox21, ROC_AUC, FOREST),
}
TIMED = HEADLINE | {
    "events-churn": Job(partial(logs.retail, "churn"), ROC_AUC, ("logs.retail",), 3,
        released=False),
    "events-spend": Job(partial(logs.retail, "spend"), ("r2", "mae"),
        ("logs.retail", "logs.spend_again"), 3, released=False),
    "events-cdnow": Job(logs.cdnow, ("rmse",), ("lifetimes.bg_nbd",), 3, released=False),
    "events-f1": Job(logs.formula1, ("mae",), ("logs.position_again",), 6, released=False),
    "bitcoin_otc": Job(dated.bitcoin, PR_AUC, ("histories.bitcoin",), 9, timed_draws=9,
        untimed_peers=("histories.bitcoin_by_sklearn",)),
    "cora": Job(graphs.cora, ACCURACY, ("pyg_script.gcn",)),
    "facebook_pages": Job(graphs.facebook_pages, ACCURACY, ("hops.linear_on_lists",)),
    "disease_genes": Job(graphs.disease_genes, PR_AUC, ("walks.with_restart",), graphs.DISEASES,
        untimed_peers=("walks.degree",)),
    "proteins": Job(partial(graphs.whole_graphs, "proteins"), ACCURACY, ("subtrees.boosted",)),
    "titles-500": Job(partial(graphs.titles, 500), ACCURACY, ("hops.linear_on_titles",), 5),
    "blocks-200k": Job(partial(generated.blocks, 200_000), ACCURACY, NEIGHBOURS),
    "shop-200k": Job(partial(generated.shop, 200_000), ACCURACY, ("groups.shop",)),
    "payments-300k": Job(partial(generated.payments, 300_000), ROC_AUC, ("histories.payments",)),
    "links-cora": Job(partial(links.citation_pairs, "cora"), ("hits@100", "roc-auc"),
        (*ALS, "links.adamic_adar"), 5, untimed_peers=SHARED[::2], released=False),
    "links-lastfm": Job(links.lastfm, OF_LISTS, ALS + POPULAR, released=False),
    "links-gowalla": Job(links.gowalla, OF_LISTS, ALS + POPULAR, released=False),
    "links-retail": Job(links.retail, OF_NEXT, ALS + OWN, links.RETAIL_WINDOWS,
        untimed_peers=POPULAR, released=False),
    "links-collegemsg": Job(links.collegemsg, OF_NEXT, ALS + OWN, len(links.WEEKS_ASKED),
        untimed_peers=POPULAR, released=False),
}
# With `--scores`, these are run too.
SCORED = {name: job for name, job in TIMED.items() if job.draws > 1} | {
    "bbbp": Job(partial(molecules.scaffolds, "bbbp"), ROC_AUC, FOREST, 3),
    "esol": Job(partial(molecules.scaffolds, "esol"), ("rmse",), FOREST, 3),
    **{f"us_county-{column}": Job(partial(graphs.us_county, column), R2, NEIGHBOURS, 5)
        for column in ("education", "unemployment", "election")},
    "wiki_chameleon": Job(graphs.traffic, R2, draws=5),
    "acm": Job(relational.acm, ACCURACY, draws=10),
    "freebase_films": Job(relational.freebase_films, ACCURACY, draws=10),
    "titles-50": Job(partial(graphs.titles, 50), ACCURACY, ("hops.linear_on_titles",), 5),
    "bbbp-whole": Job(molecules.bbbp_as_published, ROC_AUC),
    "tox21-whole": Job(partial(molecules.tox21, labelled=1), ROC_AUC),
    **{f"titles-{labels}-minilm": Job(partial(graphs.titles, labels, text_model=MINILM), ACCURACY,
        draws=5) for labels in (50, 500)},
}
# These take minutes, and are run only by name.
JOBS = TIMED | SCORED | {
    "shop-2m": Job(partial(generated.shop, 2_000_000), ACCURACY, ("groups.shop",)),
    **{f"payments-{size}m": Job(partial(generated.payments, size * 10**6), ROC_AUC,
        ("histories.payments",)) for size in (1, 10)},
}
# fmt: on
