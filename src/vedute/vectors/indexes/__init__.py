"""Indexes for nearest-neighbour search, and the parts that they are made of."""
