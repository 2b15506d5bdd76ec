"""Is the gap to the first paper's few-label figures a fault of ours?

    python benchmarks/reproduction_gap.py

Trains the published truncated Krylov setting three ways on the same splits: as `reproduce` does,
written out plainly with torch's own layers and optimiser, and with the tanh classifier that the
paper's text has and its released code lacks. This is a diagnosis: it chooses no setting.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy import sparse, stats
from sklearn.preprocessing import normalize
from torch import nn

from hopstack.papers.catalogue import select
from hopstack.papers.measurements import NodeMeasurement, paper_data

SPLITS, PAPER_RUNS = 20, 10


def krylov_matrix(measurement: NodeMeasurement) -> torch.Tensor:
    graph = paper_data(measurement.dataset)
    walk = normalize(graph.adjacency + sparse.eye_array(graph.num_nodes), "l1").astype(np.float32)
    blocks = [normalize(graph.features, "l1").toarray().astype(np.float32)]
    for _ in range(measurement.preset.settings["blocks"] - 1):
        blocks.append(walk @ blocks[-1])
    return torch.from_numpy(np.hstack(blocks))


def plain_score(measurement: NodeMeasurement, x: torch.Tensor, seed: int) -> float:
    settings, split = measurement.preset.settings, measurement.split_for(seed)
    y = torch.tensor(paper_data(measurement.dataset).labels.targets).long()
    torch.manual_seed(seed)
    hidden = nn.Linear(x.shape[1], settings["width"])
    output = nn.Linear(settings["width"], int(y.max()) + 1)
    for layer in (hidden, output):
        for weight in layer.parameters():
            nn.init.uniform_(weight, -(layer.out_features**-0.5), layer.out_features**-0.5)
    network = nn.Sequential(hidden, nn.Tanh(), nn.Dropout(settings["dropout"]), output)
    optimiser = torch.optim.RMSprop(
        network.parameters(), settings["lr"], weight_decay=settings["weight_decay"]
    )
    rows, targets = x[split.train], y[split.train]
    best, done, last = 0.0, 0, settings["epochs"]
    while done < last:
        optimiser.zero_grad()
        nn.functional.cross_entropy(network.train()(rows), targets).backward()
        optimiser.step()
        logits = network.eval()(rows).detach()
        done, fit = done + 1, float((logits.argmax(1) == targets).float().mean())
        if fit >= best:
            best, kept = fit, {name: w.clone() for name, w in network.state_dict().items()}
        if fit > 0.99:
            last = min(last, done + settings["epochs_after_fit"])
    network.load_state_dict(kept)
    return 100 * float((network(x[split.test]).argmax(1) == y[split.test]).float().mean())


def main() -> None:
    print("| Cell | Paper | Ours | Plain torch | Tanh classifier | Noise of a 10-run mean |")
    print("|---|---|---|---|---|---|")
    for cell in select("ceiling-2", ["krylov 0.005"]):
        measurement, x = cell.measurement, krylov_matrix(cell.measurement)
        dense_classifier = measurement.preset.changed(
            classifier_width=measurement.preset.settings["width"], classifier_activation="tanh"
        )
        ours, with_tanh = (
            [each.measure(seed, "cpu")["score"] for seed in range(SPLITS)]
            for each in (measurement, replace(measurement, preset=dense_classifier))
        )
        plain = [plain_score(measurement, x, seed) for seed in range(SPLITS)]
        means = " | ".join(
            f"{np.mean(s):.1f} ± {stats.sem(s):.1f}" for s in (ours, plain, with_tanh)
        )
        noise = np.std(ours, ddof=1) / PAPER_RUNS**0.5
        print(f"| {cell.name} | {cell.published['score']} | {means} | {noise:.1f} |", flush=True)


if __name__ == "__main__":
    main()
