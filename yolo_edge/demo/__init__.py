"""A toy model that finds shapes, and the data to run every step on it."""
