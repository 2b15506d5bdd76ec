"""Tell which side each member of Zachary's karate club took, from its two leaders alone."""

import networkx as nx

import hopstack

club = nx.karate_club_graph()
truth = [side for _, side in club.nodes(data="club")]
given = [side if member in (0, 33) else None for member, side in enumerate(truth)]

graph = hopstack.Graph.from_scipy(nx.to_scipy_sparse_array(club), labels=given)
predicted = hopstack.NodeClassifier().fit(graph).predict(graph)
print(f"accuracy: {(predicted == truth).mean():.2f}")
