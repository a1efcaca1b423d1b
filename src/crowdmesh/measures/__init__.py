"""Speeds, counts and density, from people's paths."""
