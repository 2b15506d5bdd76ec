"""Heterogeneous graphs and databases, read along metapaths."""
