"""A simulated crowd of photographers, with the truth."""
