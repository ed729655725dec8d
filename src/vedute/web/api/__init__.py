"""The JSON API. Its answers have the shapes that the commands print."""
