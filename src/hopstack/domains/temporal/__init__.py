"""Dated data, aggregated as of each entity's cutoff time."""
