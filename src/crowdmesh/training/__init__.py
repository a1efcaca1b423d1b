"""Losses, the training loop and the annotator. Needs the `torch` extra."""
