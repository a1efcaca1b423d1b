"""Identities, and the camera's own motion."""
