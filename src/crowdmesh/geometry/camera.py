"""The camera. Its frame has x right, y down and z forward; pixel (0, 0) is the top left corner of the photo."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from crowdmesh.arrays import Array, Bools, Floats, unit

CameraSource = Literal["given", "exif", "estimated", "assumed"]

PINHOLE_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
FISHEYE_TERMS = ("k1", "k2", "k3", "k4")
WIDEST_RAY = math.radians(88)
"""From the axis. Rays are points at z = 1, so those of a fisheye's pixels beyond this are held at it."""

_UNDISTORT_STEPS = 20
_FISHEYE_ANGLES = np.linspace(0, math.pi, 4097)


def perspective(points: Array) -> Array:
    """Points (..., 3) of the camera frame on the plane z = 1, as (..., 2). Points behind the camera go far out."""
    return points[..., :2] / points[..., 2:].clip(1e-3, None)


@dataclass(frozen=True)
class Camera:
    """A pinhole or a fisheye, with OpenCV's lens distortion, in the pixels of the upright photo."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    dist: tuple[float, ...] = ()
    """OpenCV's k1, k2, p1, p2, k3, k4, k5, k6, or a fisheye's k1, k2, k3, k4. Those left off the end are zero."""
    source: CameraSource = "given"
    focal_log_std: float = 0.0
    """Standard deviation of the logarithm of the focal length."""
    fisheye: bool = False
    """OpenCV's fisheye model: a ray at θ from the axis lands f θ (1 + k1 θ² + … + k4 θ⁸) from the principal point."""

    @property
    def distorted(self) -> bool:
        """Whether straight lines bend."""
        return self.fisheye or any(self.dist)

    @classmethod
    def centred(
        cls, width: int, height: int, focal_px: float, source: CameraSource = "given", focal_log_std: float = 0.0
    ) -> Self:
        """A camera with square pixels and no distortion, whose axis meets the middle of the photo."""
        return cls(width, height, focal_px, focal_px, width / 2, height / 2, (), source, focal_log_std)

    @classmethod
    def from_fov(cls, width: int, height: int, horizontal_degrees: float) -> Self:
        return cls.centred(width, height, width / 2 / math.tan(math.radians(horizontal_degrees) / 2))

    def resized(self, width: int, height: int) -> Self:
        """The same view at another resolution."""
        x, y = width / self.width, height / self.height
        return replace(self, width=width, height=height, fx=self.fx * x, fy=self.fy * y, cx=self.cx * x, cy=self.cy * y)

    def with_focal(self, focal_px: float) -> Self:
        """Another `fx`, for pixels of the same shape."""
        return replace(self, fx=focal_px, fy=self.fy * focal_px / self.fx)

    def holds(self, pixels: Floats) -> Bools:
        """Which pixels (..., 2) are in the photo."""
        return np.asarray(((pixels >= 0) & (pixels <= (self.width, self.height))).all(axis=-1))

    def project(self, points: Floats) -> Floats:
        """Pixels (..., 2) of points (..., 3) in the camera frame."""
        plane: Floats = perspective(points)
        if self.fisheye:
            off_axis = np.linalg.norm(points[..., :2], axis=-1, keepdims=True)
            plane = unit(points[..., :2]) * np.interp(np.arctan2(off_axis, points[..., 2:]), *self._fisheye_curve())
        elif any(self.dist):
            gain, shift = self._distortion(plane)
            plane = plane * gain + shift
        return plane * (self.fx, self.fy) + (self.cx, self.cy)

    def rays(self, pixels: Floats) -> Floats:
        """The points (..., 3) at z = 1 that project to `pixels` (..., 2)."""
        plane = distorted = (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        if self.fisheye:
            angles, radii = self._fisheye_curve()
            angle = np.interp(np.linalg.norm(distorted, axis=-1, keepdims=True), radii, angles)
            plane = unit(distorted) * np.tan(np.minimum(angle, WIDEST_RAY))
        elif any(self.dist):
            for _ in range(_UNDISTORT_STEPS):
                gain, shift = self._distortion(plane)
                plane = (distorted - shift) / gain
        return np.concatenate([plane, np.ones_like(plane[..., :1])], axis=-1)

    def _fisheye_curve(self) -> tuple[Floats, Floats]:
        """Angles from the axis, and their radii in focal lengths. The gain is held where the radius stops growing."""
        gain = np.polynomial.polynomial.polyval(_FISHEYE_ANGLES**2, (1, *self.dist))
        for fold in np.flatnonzero(np.diff(_FISHEYE_ANGLES * gain) <= 0)[:1]:
            gain[fold:] = gain[fold]
        return _FISHEYE_ANGLES, _FISHEYE_ANGLES * gain

    def _distortion(self, plane: Floats) -> tuple[Floats, Floats]:
        k1, k2, p1, p2, k3, k4, k5, k6 = (*self.dist, *[0.0] * 8)[:8]

        def radial_gain(r2: Floats) -> Floats:
            gain: Floats = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
            return gain

        # Far from the axis the polynomial folds back into the photo, so it is held where it stops growing.
        radii = np.linspace(0, 4, 401)
        folded = np.flatnonzero(np.diff(radii * radial_gain(radii**2)) <= 0)
        x, y = plane[..., :1], plane[..., 1:]
        r2 = np.minimum(x * x + y * y, radii[folded[0] if len(folded) else -1] ** 2)
        shift = [2 * p1 * x * y + p2 * (r2 + 2 * x * x), p1 * (r2 + 2 * y * y) + 2 * p2 * x * y]
        return radial_gain(r2), np.concatenate(shift, axis=-1)
