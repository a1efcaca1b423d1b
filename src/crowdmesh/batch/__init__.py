"""Many photos into one output folder: finding them, resuming, and Ray."""
