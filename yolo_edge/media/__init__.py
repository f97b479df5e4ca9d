"""Images, videos, cameras and drawings."""
