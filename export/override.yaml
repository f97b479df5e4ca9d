# For a fork of a known project: only what it changed. Here, it letterboxes on grey.
letterbox: 114
