"""What people's bodies say about a lens and a ground: the model that `calibration` fits and `placement` applies."""

from crowdmesh.likelihood.joints import on_keypoints, people_from_joints
from crowdmesh.likelihood.mannequins import people_from_bodies
from crowdmesh.likelihood.people import People

__all__ = ["People", "on_keypoints", "people_from_bodies", "people_from_joints"]
