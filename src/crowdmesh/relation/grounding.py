"""What the network is told of the ground, in the second pass."""

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.geometry.rotations import rotate
from crowdmesh.relation.views import Views
from crowdmesh.scene.records import GroundCues

_BOX_METRES = np.geomspace(0.3, 2.2, 6)
_EDGE_ELEVATIONS = np.array([1.45, 0.0])
"""Metres: a box's top is above this if its person stands and below if they sit; its bottom is on the ground."""
GROUND_FEATURE_SIZE = 7 + len(_BOX_METRES) * len(_EDGE_ELEVATIONS)


def ground_features(views: Views, ground: GroundCues | None) -> Floats:
    """(N, GROUND_FEATURE_SIZE), all zeros for someone of whom nothing is told.

    For each of several true sizes that a box might have, they say how high its top and bottom would then be.
    """
    if ground is None:
        return np.zeros((len(views), GROUND_FEATURE_SIZE))
    up = rotate(views.camera_from_view.mT, ground.up)
    upright, level = np.isfinite(ground.up_std)[:, None], np.isfinite(ground.clearance_std)[:, None]
    top_and_bottom = views.edges[:, [1, 3], 2] * (-1, 1)
    rise = (up[:, 1:2] * top_and_bottom + up[:, 2:] / views.size[:, None])[..., None] * _BOX_METRES
    excess = ground.clearance[:, None, None] + rise - _EDGE_ELEVATIONS[:, None]
    sides = np.tanh(excess / np.hypot(0.35, 0.25 * rise)).reshape(len(views), GROUND_FEATURE_SIZE - 7)
    features: Floats = np.c_[
        upright * np.c_[3 * (up - (0, -1, 0)), np.ones(len(views)), 2 * np.exp(-ground.up_std / np.radians(4))],
        level * np.c_[1.5 * sides, np.ones(len(views)), 2 * np.exp(-ground.clearance_std / 0.2)],
    ]
    return features
