"""Scores, significance, backtests, tuning and the report."""
