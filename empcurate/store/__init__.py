"""The dataset folder: shards, manifest, card and rejects."""
