"""The engine that runs the passes on the executors of a Spark cluster."""
