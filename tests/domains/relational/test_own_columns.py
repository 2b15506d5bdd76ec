import numpy as np
import polars as pl

from hopstack import NodeRegressor, read_graph


def test_columns_that_matter_only_together_are_found_from_some_hundreds_of_labels(tmp_path):
    random = np.random.default_rng(0)
    columns = random.normal(size=(6, 900))
    table = pl.DataFrame({f"x{k}": each for k, each in enumerate(columns)}).with_columns(
        price=np.sign(columns[0]) * columns[1] + np.abs(columns[2]),
        maker=np.char.add("m", random.integers(60, size=900).astype(str)),
    )
    table.write_csv(file := tmp_path / "goods.csv")
    model = NodeRegressor(random_state=0).fit(
        read_graph(nodes=file, label="price", link_by="maker")
    )
    assert model.estimate_["value"] > 0.7
