"""History replayed with retraining, beside rivals; and the search for better settings."""
