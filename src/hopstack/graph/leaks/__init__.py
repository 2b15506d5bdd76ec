"""The leak check: what would give the labels away."""
