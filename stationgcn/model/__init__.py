"""Fitting a model, predicting with it, and its files."""
