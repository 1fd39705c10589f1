"""Models behind small interfaces, with the cache, limits and budget that every call goes through."""
