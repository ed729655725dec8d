"""The stages of mining in order, their tasks, and where tasks run."""
