"""The one column encoder: from the raw columns of any table to the numbers that a model reads."""
