"""Tell graphs with hubs from graphs without, inside scikit-learn's cross-validation."""

import networkx as nx
from sklearn.model_selection import cross_val_score

import hopstack

with_hubs = [nx.barabasi_albert_graph(30, 2, seed=seed) for seed in range(30)]
without = [nx.gnm_random_graph(30, 56, seed=seed) for seed in range(30)]
labels = ["hubs"] * 30 + ["none"] * 30

scores = cross_val_score(hopstack.GraphClassifier(), with_hubs + without, labels, cv=3)
print(f"accuracy: {scores.mean():.2f}")
