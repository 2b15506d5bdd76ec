"""Scoring a few rows at a time, from data that is read once and then added to."""
