"""Keypoints and masks of the people in given boxes."""

from crowdmesh.perception.keypoints.observing import instance_mask, observe

__all__ = ["instance_mask", "observe"]
