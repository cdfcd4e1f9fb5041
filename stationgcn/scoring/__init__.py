"""Predictions beside observations: cases, their scores, and whether a difference could be chance."""
