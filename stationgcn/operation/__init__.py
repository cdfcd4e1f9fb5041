"""Running unattended: the forecast archive, alarms and promotion. Neither Prefect nor MLflow is imported."""
