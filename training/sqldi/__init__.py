"""Similarity, cluster, analogy and outlier queries over PostgreSQL tables, in plain SQL.

db = sqldi.connect()
db.load("customers.csv")
db.train("customers").most_similar("C-1042")

sqldi.fit(frame).outliers(reasons=True)
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sqldi.errors import ConnectError, InputError, QueryError, SqldiError

__all__ = [
    "Analysis",
    "ConnectError",
    "Database",
    "InputError",
    "LoadedTable",
    "Model",
    "QueryError",
    "Report",
    "SqldiError",
    "connect",
    "fit",
]

# These need pandas, so they are imported on first use.
_MODULES = {
    "Analysis": "summaries",
    "Database": "database",
    "LoadedTable": "summaries",
    "Model": "model",
    "Report": "summaries",
    "connect": "database",
    "fit": "fitting",
}

if TYPE_CHECKING:
    from sqldi.explore.database import Database, connect
    from sqldi.explore.fitting import fit
    from sqldi.explore.model import Model
    from sqldi.explore.summaries import Analysis, LoadedTable, Report
else:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'sqldi' has no attribute {name!r}")
        return getattr(import_module(f"sqldi.explore.{_MODULES[name]}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
