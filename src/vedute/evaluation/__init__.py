"""Experiments that measure results against a known truth."""
