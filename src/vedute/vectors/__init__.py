"""Nearest neighbours and clustering of byte vectors."""
