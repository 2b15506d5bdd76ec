"""Parcels, of which some are late. The first have their labels, and the rest are to predict."""

import numpy as np
import polars as pl

from hopstack import Graph
from hopstack.graph.leaks.check import Leaks

SIZE, LABELLED = 900, 600
RANDOM = np.random.default_rng(0)
LATE, NOISE = RANDOM.random(SIZE) < 0.4, RANDOM.normal(size=(4, SIZE))
PAST, HALF = np.arange(SIZE) < LABELLED, RANDOM.random(SIZE) < 0.5
IDS = np.array([f"p{k}" for k in range(SIZE)])
DAYS = np.datetime64("2021-01-01") + np.arange(SIZE) + 30 * ~PAST
DATED = {"time": "sent", "horizon": "10d"}


def where(mask, values):
    return pl.Series(np.broadcast_to(values, SIZE).copy()).set(pl.Series(~mask), None)


def parcels(columns=None, tables=None, rows=slice(None), **options):
    own = {"parcel_id": IDS, "late": where(PAST, np.where(LATE, "yes", "no")), "mass": NOISE[0]}
    own |= {"sent": DAYS} if options.get("time") else {}
    frame = pl.DataFrame(own | (columns or {}))[rows]
    if not tables:
        return Graph.from_frames(nodes=frame, label="late", **options)
    linked = {k: t.filter(pl.col("parcel_id").is_in(IDS[rows].tolist())) for k, t in tables.items()}
    database = {"parcels": frame} | linked
    return Graph.from_frames(database=database, nodes="parcels", label="late", **options)


def rows_of(mask, **columns):
    return pl.DataFrame({"parcel_id": IDS} | columns).filter(mask)


def left_out(graph):
    return [each.name or each.table for each in Leaks.of(graph).left_out]
