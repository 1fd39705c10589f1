"""Filters that any method can use: duplicates, meaning and toxicity."""
