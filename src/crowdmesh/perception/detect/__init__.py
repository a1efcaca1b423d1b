"""A box for each person in a photo of any size."""

from crowdmesh.perception.detect.search import find_people, load_detector
from crowdmesh.perception.detect.views import Detector

__all__ = ["Detector", "find_people", "load_detector"]
