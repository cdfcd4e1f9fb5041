"""Layers, the linear stage and the trainer. It knows tensors, and nothing of tasks or distributions."""
