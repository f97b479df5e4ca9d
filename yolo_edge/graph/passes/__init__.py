"""Rewrites of a graph, in place, one in each file. Each says what it requires and ensures."""
