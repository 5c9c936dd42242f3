"""The worker that runs the jobs which SQL has queued."""
