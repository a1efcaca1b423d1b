"""Cameras, rotations, planes and boxes: pure functions over any batch shape."""
