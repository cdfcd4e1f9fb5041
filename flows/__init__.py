"""Prefect flows: order, retries and schedules. No numerics."""

from stationgcn.tracking import environment  # noqa: F401  (must come before Prefect and MLflow)
