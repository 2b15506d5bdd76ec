"""A log of events as a dataset, and the labels that an outcome makes of it."""
