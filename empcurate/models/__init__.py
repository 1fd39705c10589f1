"""Models behind small interfaces, and the cache, limits and budget of every call."""
