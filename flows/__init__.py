"""Prefect flows: order, retries and schedules. No numerics."""
