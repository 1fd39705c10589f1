"""Weights, encoders and sequence-to-sequence models on this machine."""
