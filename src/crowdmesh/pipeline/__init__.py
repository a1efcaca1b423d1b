"""The order of the stages, and the Python API."""
