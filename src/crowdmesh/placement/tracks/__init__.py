"""Each person's path and pose in every frame, given a calibration and the camera's own path."""
