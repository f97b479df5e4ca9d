"""Calibration, the precision plan, and its lowering for each backend."""
