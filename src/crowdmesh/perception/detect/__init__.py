"""A box for each person in a photo of any size."""

from crowdmesh.perception.detect.search import Detector, find_people, load_detector

__all__ = ["Detector", "find_people", "load_detector"]
