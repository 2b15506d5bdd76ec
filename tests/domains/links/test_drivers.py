"""What is said to drive the lists."""

from dataclasses import replace

import numpy as np
import polars as pl
from logs import purchases

import hopstack
from hopstack.domains.links.drivers import drivers_of


def test_the_first_driver_is_about_the_choice_of_target_and_not_who_has_left():
    log = purchases(customers=500, days=360)
    log = log.filter((pl.col("customer_id") % 2 == 0) | (pl.col("date").dt.ordinal_day() < 100))
    liked = np.random.default_rng(0).zipf(1.1, len(log)) % 200
    log = log.select("customer_id", "date", product_id=pl.Series(liked + 1000))
    asked = {"id": "customer_id", "target": "product_id", "horizon": "30d", "task": "links"}
    graph = hopstack.Graph.from_frames(events=log, **asked)
    with hopstack.LinkPredictor(effort="quick").fit(graph)._answers(graph) as answers:
        recommender, model = answers.recommender, answers.recommender.model
    # Popularity alone ranks these as well, but only the trees know who is still active.
    recommender.model = replace(model, ranker=model.pair_trees, calibration=model.pair_calibration)
    assert "product" in drivers_of(recommender).each[0].about["name"]
