"""The lens, the ground and the world frame, from people, straight lines, depth maps and what the user knows."""

from crowdmesh.calibration.calibrating import calibrate, ground_cues

__all__ = ["calibrate", "ground_cues"]
