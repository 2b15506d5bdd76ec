"""The predictor of links."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from hopstack.analysis.explain.links import link_explanation
from hopstack.domains.links.answers import LinkAnswers, link_columns
from hopstack.estimators.base import Face
from hopstack.graph.data import Data
from hopstack.graph.graph import Graph
from hopstack.options.declare import with_help
from hopstack.options.model import EffortOptions, LinkOptions
from hopstack.options.output import RowOptions, TableOptions
from hopstack.pipeline.answers import in_pandas
from hopstack.pipeline.links import LinkPipeline, LinkPlan
from hopstack.runtime.messages import InputError, collecting_notes
from hopstack.runtime.progress import Callback


@with_help
@dataclass(eq=False, repr=False, kw_only=True)
class LinkPredictor(EffortOptions, LinkOptions, Face[LinkPipeline]):
    """Predicts a graph's missing links, or with dates its next ones.

    Its data is a `Graph`, best read with `task="links"`, or a graph of PyG or NetworkX. After a
    fit, `estimate_` has the recall to expect and `drivers_` what the scores depend on. `details_`
    says what ranks the targets, and whether known links may be predicted again. `model` is always
    "auto".

    >>> import networkx as nx
    >>> graph = nx.ring_of_cliques(30, 6)
    >>> graph.remove_edge(2, 3)
    >>> lists = LinkPredictor(top=1).fit(graph).predict_frame(graph)
    >>> lists.filter(id=2)["target"].to_list()
    [3]
    """

    model: str = "auto"
    verbose: bool | Callback = False

    def fit(self, data: Any, y: None = None) -> Self:
        """Learn from the data's own links. There is no `y`."""
        if y is not None:
            raise InputError("The links to learn from are the data's edges, so give no y.")
        plan = LinkPlan.of(self, self, self.model)
        data = _read(data, plan.relation)
        with collecting_notes(), self._workspace(plan.job(), data) as (space, data):
            return self._adopt(LinkPipeline.fit(plan, data, space)[0])

    def predict_frame(self, data: Any, top: int | None = None, reasons: int = 0) -> Any:
        """The `top` targets of each source, as in predictions.csv, or as many as in the fit.

        The table is in pandas if the data came from pandas, and else in polars. `reasons=3` adds
        each link's three strongest, and `because_of`: the source's own links that lead to it.
        """
        return self._frame(data, top, reasons, None)

    def score_pairs(self, data: Any, pairs: Any, reasons: int = 0) -> Any:
        """The `id`, `target` and `score` of each pair, in order. An unknown id has no score.

        Args:
            data: The graph, with the links that are known.
            pairs: A data frame or a file with two columns of ids, or a sequence of pairs.
            reasons: As for `predict_frame`.
        """
        return self._frame(data, None, reasons, [] if pairs is None else pairs)

    def write_predictions(
        self,
        data: Any,
        out: Any,
        *,
        table: str | None = None,
        if_exists: str = "fail",
        top: int | None = None,
        pairs: Any = None,
        reasons: int = 0,
    ) -> None:
        """Write the lists, or the scores of `pairs`, where `NodeClassifier` can write its table."""
        options = TableOptions(table=table, if_exists=if_exists)
        files = [Path(pairs)] if isinstance(pairs, str | Path) else []
        place = self._destination(out, options, link_columns(reasons), data, *files)
        with self._answers(data, top, reasons, pairs) as answers:
            answers.write(place)

    def explain(self, data: Any, node: Any, link: Any = None) -> dict[str, Any]:
        """Why a node's link to the target `link`, or to the first of its list, has its score.

        Returns:
            JSON values. `shared` are the two's shared neighbours, and `similar` the node's own
            targets that most often go with this one. `reasons` are as for a node.
        """
        with self._answers(data) as answers:
            return link_explanation(answers, node, link)

    def _frame(self, data: Any, top: int | None, reasons: int, pairs: Any) -> Any:
        with self._answers(data, top, reasons, pairs) as answers:
            table = pl.concat(answers.batches())
        from_pandas = answers.data.origin.from_pandas or hasattr(pairs, "iloc")
        return in_pandas(table) if from_pandas else table

    @contextmanager
    def _answers(
        self, data: Any, top: int | None = None, reasons: int = 0, pairs: Any = None
    ) -> Iterator[LinkAnswers]:
        pipeline, reasons = self._fitted(), RowOptions(reasons=reasons).reasons
        data = _read(data, pipeline.plan.relation, pipeline.encoder.directed)
        data = data.read_by(pipeline.schema)
        with collecting_notes(), self._workspace(pipeline.job(), data) as (space, data):
            yield pipeline.answers(data, space, top, reasons, pairs)


def _read(data: Any, relation: str | None, directed: bool | None = None) -> Data:
    """PyG's data says by its edges whether it is `directed`, unless a fit has settled that."""
    if hasattr(data, "is_multigraph"):
        return Graph.from_networkx(data, task="links")
    if hasattr(data, "edge_types") and not isinstance(data, Data):
        triples = [each for each in data.edge_types if relation in (None, each[1], " ".join(each))]
        source = next(iter(triples or data.edge_types), [None])[0]
        return Graph.from_pyg(data, kind=source, directed=bool(directed))
    if hasattr(data, "edge_index"):
        return Graph.from_pyg(data, directed=bool(directed))
    if not isinstance(data, Data):
        raise InputError(
            f"Links are predicted in a Graph, and not in a {type(data).__name__}. Build one with "
            "read_graph or a Graph.from_… constructor."
        )
    return data
