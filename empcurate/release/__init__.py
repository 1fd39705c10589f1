"""Handing a dataset on: looking into it, reporting on it, exporting and publishing it."""
