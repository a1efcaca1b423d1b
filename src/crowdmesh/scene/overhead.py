"""A shot's world frame as it is seen from above."""

from crowdmesh.arrays import Floats
from crowdmesh.scene.video import Shot


def has_z_up(shot: Shot) -> bool:
    return shot.view.plan_follows_world or not shot.view.in_users_frame


def with_z_up(shot: Shot, points_world: Floats) -> Floats:
    """Points (N, 3) as they are if the world's z is up, and otherwise in the frame on the ground under the camera."""
    return points_world if has_z_up(shot) else shot.plan_from_world.apply(points_world)
