"""What the network's outputs mean: heads, their calibration, and predictive distributions."""
