"""For `correct`: a run of the weather model, the running bias as first guess, and their inputs."""
