"""The catalogue and the shards: the only code that knows the layout on disk."""
