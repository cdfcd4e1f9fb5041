"""For `fill`: the gaps in a record, kriging and interpolation as first guess, and their inputs."""
