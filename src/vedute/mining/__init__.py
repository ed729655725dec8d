"""Everything that changes a collection. Each takes the lock, notes what is to be done, and runs an update."""
