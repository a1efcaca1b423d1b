"""Whether a photo still shows what its camera's thumbnail does. Most programs that crop or resize copy it unchanged."""

import io
from typing import Literal

import cv2
import numpy as np
from PIL import Image, ImageOps

from crowdmesh.arrays import Floats, unit
from crowdmesh.photo.pyramid import Photo

View = Literal["same", "changed", "unknown"]

_COMPARED_PX = 64
_SAME_ABOVE, _CHANGED_BELOW = 0.85, 0.5
"""Of the correlation. Cameras' own files give about 0.99, a crop to 90% about 0.5, and one to 80% about 0.1."""
_LEAST_CONTRAST = 0.5  # In grey levels.


def compare_with_thumbnail(photo: Photo, jpeg: bytes) -> View:
    """The thumbnail may be turned, and padded or squeezed to another shape."""
    try:
        thumbnail = Image.open(io.BytesIO(jpeg), formats=["JPEG"]).convert("L")
    except (OSError, Image.DecompressionBombError):
        return "unknown"
    small = Image.fromarray(photo.overview(_COMPARED_PX)).convert("L")
    detail = _detail(small)
    if detail.std() < _LEAST_CONTRAST:
        return "unknown"
    turned = [thumbnail.rotate(degrees, expand=True) for degrees in (0, 90, 180, 270)]
    candidates = [image.resize(small.size) for image in turned]
    # Trimmed across its length, a thumbnail would match an upright crop of the photo's middle.
    along = [image for image in turned if (image.width > image.height) == (small.width > small.height)]
    candidates += [ImageOps.fit(image, small.size) for image in along]
    correlation = max(float(unit(detail) @ unit(_detail(candidate))) for candidate in candidates)
    return "same" if correlation > _SAME_ABOVE else "changed" if correlation < _CHANGED_BELOW else "unknown"


def _detail(grey: Image.Image) -> Floats:
    """Without the broad shading, which a crop leaves much as it was."""
    fine, broad = (cv2.GaussianBlur(np.asarray(grey, np.float32), (0, 0), sigma) for sigma in (0.8, 2.5))
    return np.asarray(fine - broad, float).ravel()
