"""MLflow: the store, runs, the pyfunc and the registry."""

from stationgcn.tracking import environment  # noqa: F401  (must come before MLflow and Prefect)
