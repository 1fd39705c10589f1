"""Asking a chat model: the runner, and the cache, limits and budget of every call."""
