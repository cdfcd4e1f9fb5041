"""Running unattended: the archive, promotion, alarms and output. Neither Prefect nor MLflow is imported."""
