"""Whether two photos match."""
