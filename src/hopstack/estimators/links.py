"""The predictor of links."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from hopstack.analysis.explain.links import link_explanation
from hopstack.features.setup import Setup
from hopstack.graph.assembly.links import as_links
from hopstack.graph.data import Data
from hopstack.graph.graph import Graph
from hopstack.io.destinations import destination_of
from hopstack.models.training.device import checked_device
from hopstack.options.declare import values_of, with_help
from hopstack.options.model import DeviceOptions, EffortOptions, LinkOptions
from hopstack.options.output import TableOptions
from hopstack.pipeline.answers import _in_pandas as in_pandas
from hopstack.pipeline.link_answers import GivenPairs, LinkAnswers
from hopstack.pipeline.links import LinkPipeline, LinkPlan, checked_top
from hopstack.runtime.messages import InputError, collecting_notes
from hopstack.runtime.progress import Callback, progress_bar


@with_help
@dataclass(eq=False, repr=False, kw_only=True)
class LinkPredictor(DeviceOptions, EffortOptions, LinkOptions, BaseEstimator):
    """Predicts a graph's missing links, or with dates its next ones.

    Its data is a `Graph`, best read with `task="links"`, or a graph of PyG or NetworkX. After a
    fit, `estimate_` has the recall to expect, and `details_` says what ranks the targets and
    whether known links may be predicted again. `model` is always "auto".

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
        with self._setup(data := _read(data, plan.relation)) as setup:
            linked = as_links(data, plan.relation, to_fit=True)
            return self._adopt(LinkPipeline.fit(plan, linked, setup)[0])

    def predict_frame(self, data: Any, top: int | None = None) -> Any:
        """The `top` targets of each source, as in predictions.csv, or as many as in the fit.

        The table is in pandas if the data came from pandas, and else in polars.
        """
        top = checked_top(top, self._fitted().plan.top)
        with self._answers(data) as (answers, progress):
            table = pl.concat(map(answers.table, answers.lists(top, progress)))
        return in_pandas(table) if answers.data.origin.from_pandas else table

    def score_pairs(self, data: Any, pairs: Any) -> Any:
        """The `id`, `target` and `score` of each pair, in order. An unknown id has no score.

        Args:
            data: The graph, with the links that are known.
            pairs: A data frame or a file with two columns of ids, or a sequence of pairs.
        """
        with self._answers(data) as (answers, _):
            table = answers.scored(GivenPairs.read(pairs, answers.data))
        from_pandas = answers.data.origin.from_pandas or hasattr(pairs, "iloc")
        return in_pandas(table) if from_pandas else table

    def write_predictions(
        self,
        data: Any,
        out: Any,
        *,
        table: str | None = None,
        if_exists: str = "fail",
        top: int | None = None,
        pairs: Any = None,
    ) -> None:
        """Write the lists, or the scores of `pairs`, where `NodeClassifier` can write its table."""
        pipeline, options = self._fitted(), TableOptions(table=table, if_exists=if_exists)
        inputs = [*data.origin.inputs] if isinstance(data, Data) else []
        inputs += [Path(pairs)] if isinstance(pairs, str | Path) else []
        place = destination_of(out, options, inputs).checked_for(
            pipeline.schema, ["target", "score"]
        )
        with self._answers(data) as (answers, progress):
            asked = None if pairs is None else GivenPairs.read(pairs, answers.data)
            answers.write(place, checked_top(top, pipeline.plan.top), asked, progress)

    def explain(self, data: Any, node: Any, link: Any = None) -> dict[str, Any]:
        """Why a node's link to the target `link`, or to the first of its list, has its score.

        Returns:
            JSON values. `shared` are the two's shared neighbours, and `similar` the node's own
            targets that most often go with this one. `features` are ranked by their `effect` on
            the log odds.
        """
        with self._answers(data) as (answers, _):
            return link_explanation(answers, node, link)

    def save(self, path: str | Path) -> None:
        """Write all that predicting needs to one safetensors file, for `hopstack.load`."""
        self._fitted().save(path)

    def _adopt(self, pipeline: LinkPipeline) -> Self:
        self._pipeline, self.schema_ = pipeline, pipeline.schema
        self.estimate_, self.details_ = pipeline.estimate, pipeline.details
        return self

    def _fitted(self) -> LinkPipeline:
        check_is_fitted(self)
        return self._pipeline

    @contextmanager
    def _setup(self, data: Data) -> Iterator[Setup]:
        with collecting_notes(), progress_bar(self.verbose) as progress:
            yield Setup(data.schema, progress=progress, device=checked_device(self.device))

    @contextmanager
    def _answers(self, data: Any) -> Iterator[tuple[LinkAnswers, Callback]]:
        pipeline = self._fitted()
        data = _read(data, pipeline.plan.relation, pipeline.encoder.directed)
        with self._setup(data := data.read_by(pipeline.schema)) as setup:
            yield pipeline.answers(data, setup), setup.progress


def around_links(pipeline: LinkPipeline, device: str) -> LinkPredictor:
    """A predictor, as if it had fitted the pipeline."""
    asked = values_of(pipeline.plan, LinkOptions) | values_of(pipeline.plan, EffortOptions)
    predictor = LinkPredictor(device=device, random_state=pipeline.plan.seed, **asked)
    return predictor._adopt(pipeline)  # noqa: SLF001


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
