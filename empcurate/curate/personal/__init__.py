"""Finding personal data in text, and masking it."""
