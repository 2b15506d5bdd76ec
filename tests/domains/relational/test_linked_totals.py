import numpy as np
import polars as pl

from hopstack import Graph, NodeRegressor


def test_the_linear_model_learns_a_total_over_a_varying_number_of_rows():
    random = np.random.default_rng(0)
    owners = np.repeat(np.arange(300), random.choice([1, 6], 300))
    gains = random.normal(size=len(owners))
    tables = {
        "customers": pl.DataFrame({"id": range(300), "worth": np.bincount(owners, gains)}),
        "orders": pl.DataFrame({"customer_id": owners, "gain": gains}).with_row_index("id"),
    }
    graph = Graph.from_frames(database=tables, nodes="customers", label="worth")
    model = NodeRegressor(metric="r2", effort="quick", random_state=0).fit(graph)
    # A line through the means reaches about 0.5.
    assert model.details_["candidates"]["linear on paths"] > 0.9
