"""The ground, the lens, and each person's support, size and distance, with error bars."""

from crowdmesh.placement.core import Placed
from crowdmesh.placement.joints import place_joints
from crowdmesh.placement.mannequins import place_bodies
from crowdmesh.placement.priors import Known

__all__ = ["Known", "Placed", "place_bodies", "place_joints"]
