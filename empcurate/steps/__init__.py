"""Commands for any table."""
