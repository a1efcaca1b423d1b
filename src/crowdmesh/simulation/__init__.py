"""Crowds with exact truth, as keypoints and as pictures."""
