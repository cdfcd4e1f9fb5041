"""For `forecast`: the weather at an issue time, persistence as first guess, and their inputs."""
