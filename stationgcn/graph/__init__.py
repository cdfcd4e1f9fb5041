"""Stations → neighbours → normalised adjacency → regions."""
