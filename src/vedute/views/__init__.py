"""The match graph, its scenes and its rankings."""
