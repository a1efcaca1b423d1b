"""Speeds, counts and density, from people's paths."""

from crowdmesh.measures.measuring import Measures, measure

__all__ = ["Measures", "measure"]
