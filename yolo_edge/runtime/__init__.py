"""Frame to boxes. Importing this needs numpy alone and touches no GPU."""
