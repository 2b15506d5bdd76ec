"""Classifiers, regressors, a ranker and a link predictor, by scikit-learn's conventions."""

from hopstack.estimators.classifiers import GraphClassifier, NodeClassifier
from hopstack.estimators.links import LinkPredictor
from hopstack.estimators.loading import load
from hopstack.estimators.ranker import NodeRanker
from hopstack.estimators.regressors import GraphRegressor, NodeRegressor

__all__ = [
    "GraphClassifier",
    "GraphRegressor",
    "LinkPredictor",
    "NodeClassifier",
    "NodeRanker",
    "NodeRegressor",
    "load",
]
