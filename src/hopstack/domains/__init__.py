"""Each kind of data, with its featurizers, blocks, splitter and candidates."""
