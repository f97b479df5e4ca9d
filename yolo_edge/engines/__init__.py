"""From an export to an engine for this device, checked before it is kept."""
