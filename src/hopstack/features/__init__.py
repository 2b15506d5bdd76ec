"""What a model reads: the `Inputs` that featurizers make, and the `Blocks` made from those."""
