"""What a sample is, for each task: its inputs, its first guess and its targets."""
