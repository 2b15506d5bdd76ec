"""Classifiers, regressors and a ranker that follow scikit-learn's conventions."""

from hopstack.estimators.classifiers import GraphClassifier, NodeClassifier
from hopstack.estimators.loading import load
from hopstack.estimators.ranker import NodeRanker
from hopstack.estimators.regressors import GraphRegressor, NodeRegressor

__all__ = [
    "GraphClassifier",
    "GraphRegressor",
    "NodeClassifier",
    "NodeRanker",
    "NodeRegressor",
    "load",
]
