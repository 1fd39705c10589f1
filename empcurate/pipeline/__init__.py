"""Recipes: check one, and run its steps."""
