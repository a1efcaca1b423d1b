"""Readers of the files that come beside a photo: cameras, keypoints and bodies."""
