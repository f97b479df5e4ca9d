"""Every stored format and its version: records, probes, calibrations, checkpoints and results."""
