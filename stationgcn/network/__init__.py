"""Layers, the networks made of them, and how they are fitted."""
