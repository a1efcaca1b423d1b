"""What is known of a lens before the photo is looked at."""

import math

import numpy as np

from crowdmesh.geometry.camera import Camera

_FILM_WIDTH_MM = 36.0
# The focal lengths are those that such cameras are sold with. The shares are a judgement, not a count.
_CAMERA_KINDS = {
    # share of photos of people, 35 mm equivalent focal length, spread of its logarithm
    "phone, main camera": (0.33, 27.0, 0.12),
    "action camera, ultra-wide": (0.06, 16.0, 0.18),
    "car, surveillance, webcam": (0.17, 26.0, 0.38),
    "compact, standard zoom": (0.30, 38.0, 0.35),
    "portrait, telephoto": (0.14, 100.0, 0.55),
}
_CROP_LOG_MEAN, _CROP_LOG_STD = 0.05, 0.12


def assumed_camera(width: int, height: int) -> Camera:
    """The camera of a photo that says nothing of its lens: the median of real cameras, and their spread about it.

    The focal length goes with the longer side, which a turn to portrait and most cuts to a wider shape leave whole.
    """
    share, focal_mm, spread = np.array(list(_CAMERA_KINDS.values())).T
    centre, spread = np.log(focal_mm / _FILM_WIDTH_MM) + _CROP_LOG_MEAN, np.hypot(spread, _CROP_LOG_STD)
    log_focal = np.linspace(-3, 4, 701)
    density = np.exp(-0.5 * ((log_focal[:, None] - centre) / spread) ** 2) @ (share / spread)
    median = np.interp(0.5, density.cumsum() / density.sum(), log_focal)
    log_std = math.sqrt(np.average((log_focal - median) ** 2, weights=density))
    return Camera.centred(width, height, max(width, height) * math.exp(median), "assumed", log_std)
