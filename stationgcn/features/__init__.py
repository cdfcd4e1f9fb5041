"""The catalogue of named inputs, and the classical first guesses."""
