"""What an engine is built for. `export` and `build` share these, as both calibrate and check."""
