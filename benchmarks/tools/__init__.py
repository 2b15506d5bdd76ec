"""What the runners share: clocks, and the keeping of results."""
