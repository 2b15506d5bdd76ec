"""Classifiers that follow scikit-learn's conventions."""

from hopstack.estimators.classifiers import GraphClassifier, NodeClassifier, load

__all__ = ["GraphClassifier", "NodeClassifier", "load"]
