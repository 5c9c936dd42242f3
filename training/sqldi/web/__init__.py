"""The web interface and its REST API. Needs the extra `ui`."""
