"""Each person's support, size and distance, with error bars, given a calibration."""

from crowdmesh.placement.fitting import Placed
from crowdmesh.placement.joints import place_foreign
from crowdmesh.placement.mannequins import place_mannequins
from crowdmesh.placement.shortcuts import place_bodies, place_joints
from crowdmesh.scene.constraints import Constraints as Known

__all__ = ["Known", "Placed", "place_bodies", "place_foreign", "place_joints", "place_mannequins"]
