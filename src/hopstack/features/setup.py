"""`Setup`: what a featurizer is told beside the data."""

from dataclasses import dataclass, field
from typing import Literal

from hopstack.runtime.progress import Callback, no_progress
from hopstack.runtime.store.store import IN_MEMORY, Store
from hopstack.schema.schema import Schema

Bags = Literal["tfidf", "unit", "row-sum", "raw"]


@dataclass(frozen=True)
class Setup:
    """None of it is kept with a fitted featurizer.

    Attributes:
        schema: How the data was read, and with what options.
        bags: How words and the like are scaled: "tfidf", "unit" (the same without the IDF),
            "row-sum" (each row sums to 1) or "raw".
        store: Where the features are to live.
        device: Where a text model runs.
    """

    schema: Schema = field(default_factory=Schema)
    bags: Bags = "tfidf"
    store: Store = IN_MEMORY
    progress: Callback = no_progress
    device: str = "auto"
