"""Labelled images. Each layout has a file of its own."""
