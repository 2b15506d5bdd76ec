"""All of a data set's encoders together."""

from dataclasses import replace

from hopstack.features.columns.encoder import Encoder
from hopstack.features.columns.web_encoder import WebEncoder
from hopstack.features.inputs import Inputs
from hopstack.graph.units import Data, nodes_of
from hopstack.store.store import IN_MEMORY, Store


def inputs_of(
    data: Data, encoder: Encoder, web_encoder: WebEncoder | None, store: Store = IN_MEMORY
) -> Inputs:
    inputs = encoder.transform(data, store)
    return (
        inputs
        if web_encoder is None
        else replace(inputs, web=web_encoder.transform(nodes_of(data)))
    )
