"""Locations, tags, gazetteers and routes."""
