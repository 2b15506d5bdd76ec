"""Train a Snowball in your own loop, computing only the rows that the loss needs."""

import torch
from torch.nn.functional import cross_entropy
from torch_geometric.datasets import KarateClub

from hopstack.nn import Snowball

torch.manual_seed(0)
data = KarateClub()[0]
model = Snowball(data.num_features, 16, num_layers=4, out_channels=4)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-3)

train = model.prepare(data.x, data.edge_index, rows=data.train_mask)
for _ in range(100):
    optimizer.zero_grad()
    cross_entropy(model.run(train), data.y[data.train_mask]).backward()
    optimizer.step()

predicted = model.eval()(data.x, data.edge_index).argmax(dim=1)
print(f"accuracy: {(predicted == data.y).float().mean():.2f}")
