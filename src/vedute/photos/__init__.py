"""Finding photos, decoding them and reading their metadata."""
