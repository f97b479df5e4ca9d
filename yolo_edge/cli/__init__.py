"""One file for each command. Each parses its options, calls a Python function and prints."""
