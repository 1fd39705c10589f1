"""CARE: traces and preference pairs that teach a model when to ignore what it retrieved."""
