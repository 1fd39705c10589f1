"""What a model learns from a dataset: training, evaluation, and CARE at inference."""
