"""`Model`, and the named models: how each is built, its defaults, and what a search may vary."""
