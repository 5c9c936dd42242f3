"""The engine that runs the passes on the executors of a Spark cluster."""

import warnings

# Raised on import, about DataFrames, which this engine does not use.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
