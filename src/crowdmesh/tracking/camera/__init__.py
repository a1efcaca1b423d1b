"""The camera's own motion, and cuts between shots, from features of the background."""

from crowdmesh.tracking.camera.background import BackgroundTracker, Step
from crowdmesh.tracking.camera.features import GREY_SIDE, Features

__all__ = ["GREY_SIDE", "BackgroundTracker", "Features", "Step"]
