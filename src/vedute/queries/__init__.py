"""Answers from a mined collection."""
