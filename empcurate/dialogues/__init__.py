"""Datasets of whole conversations."""
