"""Times a network with two channels against the same network with one."""

import time
from dataclasses import dataclass, replace

import numpy as np

from hopstack.models.presets import Preset
from hopstack.papers.cost import Work
from hopstack.papers.experiment import Result
from hopstack.papers.measurements import FoldMeasurement, NodeMeasurement, paper_data


@dataclass(frozen=True)
class ChannelCostMeasurement:
    one_channel: NodeMeasurement | FoldMeasurement
    two_channels: Preset
    trains = False  # The claim is about time on a CPU.

    @property
    def dataset(self) -> str:
        return self.one_channel.dataset

    def measure(self, seed: int, device: str) -> Result:
        one = _epoch_and_weights(self.one_channel, seed, device)
        two = _epoch_and_weights(replace(self.one_channel, preset=self.two_channels), seed, device)
        return {"time-ratio": round(two[0] / one[0], 3), "weight-ratio": round(two[1] / one[1], 3)}

    def work(self) -> Work:
        return self.one_channel.work() * 3


def _epoch_and_weights(
    measurement: NodeMeasurement | FoldMeasurement, seed: int, device: str
) -> tuple[float, int]:
    """The median seconds from the end of one epoch to the end of the next, and the weights."""
    ends: list[float] = []
    model = measurement.classifier(seed, device)
    model.set_params(verbose=lambda *_: ends.append(time.perf_counter()))
    model.fit(paper_data(measurement.dataset))
    return float(np.median(np.diff(ends))), model.details_["weights"]
