"""The camera's own motion, and cuts between shots, from features of the background."""

from crowdmesh.tracking.camera.background import BackgroundTracker, Step
from crowdmesh.tracking.camera.features import GREY_SIDE, Features
from crowdmesh.tracking.camera.footing import Footing
from crowdmesh.tracking.camera.kinds import moves
from crowdmesh.tracking.camera.path import camera_path
from crowdmesh.tracking.camera.turns import Turns, camera_turns

__all__ = [
    "GREY_SIDE",
    "BackgroundTracker",
    "Features",
    "Footing",
    "Step",
    "Turns",
    "camera_path",
    "camera_turns",
    "moves",
]
