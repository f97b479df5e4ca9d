"""`export --data`: scoring a spec on labelled images, and searching for a better one."""
