"""STRIDE-ED: reasoning that explains real replies, scored by judges and selected by strategy."""
