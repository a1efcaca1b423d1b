"""The steps for a video."""
