"""From pixels to a box and keypoints for each person, and to depth."""
