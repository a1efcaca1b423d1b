"""The frames of a video, upright and with their times."""

from crowdmesh.footage.files import open_video
from crowdmesh.footage.frames import Footage, Frame

__all__ = ["Footage", "Frame", "open_video"]
